#include "kernels/topology/csr.h"

#include <algorithm>
#include <atomic>
#include <ranges>
#include <utility>

#include "kernels/topology/grouping.h"
#include "kernels/topology/row_sorter.h"

namespace edgefold::internal {
namespace {

// Whether holds(i) for every i below `count`.
template <class Predicate>
bool All(const Context& context, int64_t count, const Predicate& holds) {
  std::atomic<bool> all = true;
  context.ParallelRanges(count, kIdsPerTask, [&](int64_t begin, int64_t end) {
    if (all && !std::ranges::all_of(std::views::iota(begin, end), holds)) {
      all = false;
    }
  });
  return all;
}

// Finds the offsets of edges that are already grouped by row, as a sampler's
// are. Counting them would be slower, as each increment waits for the last.
void FindOffsets(IndexView rows, int64_t edges, int64_t num_rows,
                 int64_t* offsets) {
  std::fill_n(offsets, num_rows + 1, 0);
  for (int64_t i = 0; i < edges; ++i) offsets[rows[i] + 1] = i + 1;
  int64_t end = 0;
  for (int64_t row = 1; row <= num_rows; ++row)
    offsets[row] = end = std::max(end, offsets[row]);
}

template <class Body>
void ForRowRuns(const Context& context, const Csr& csr, int64_t grain,
                const Body& body) {
  const int64_t parts = (csr.num_edges() + csr.num_rows()) / grain + 1;
  context.ParallelFor(parts, [&](int64_t part, int /*worker*/) {
    body(FirstRowOfPart(csr, part, parts),
         FirstRowOfPart(csr, part + 1, parts));
  });
}

}  // namespace

Csr::Csr(const Context& context, GraphImage& image, IndexView src,
         IndexView dst, IndexView label)
    : axis_(Axis::kDst), counts_(image.counts()), offsets_(image.offsets()) {
  const int64_t count = counts_[Axis::kEdge];
  IndexArray order = image.Ids(Axis::kEdge);
  ids_[Axis::kSrc] = image.Ids(Axis::kSrc);
  const auto ascends = [dst](int64_t i) { return dst[i] <= dst[i + 1]; };
  const bool is_grouped =
      count > 0 && dst[0] >= 0 && All(context, count - 1, ascends);
  if (is_grouped) {
    FindOffsets(dst, count, num_rows(), offsets_);
    SetEach(context, ids_[Axis::kSrc], count,
            [src](int64_t i) { return src[i]; });
    SetEach(context, order, count, [](int64_t i) { return i; });
  } else {
    GroupByRow(context, {dst, src, count, num_rows()},
               {offsets_, ids_[Axis::kSrc], order});
  }
  FindHubs();
  const int64_t edges = num_edges();
  for (int64_t i = edges; i < count; ++i) {
    ids_[Axis::kSrc].Set(i, 0);
    order.Set(i, 0);
  }
  const bool moved = SortRowsBySource(context, order);
  if (counts_[Axis::kLabel] > 0) {
    ids_[Axis::kLabel] = image.Ids(Axis::kLabel);
    SetEach(context, ids_[Axis::kLabel], count,
            [&](int64_t i) { return i < edges ? label[order[i]] : 0; });
  }
  // Edges that came sorted need no lookup to find their data.
  const auto is_in_place = [ids = order.view()](int64_t i) {
    return ids[i] == i;
  };
  image.set_sorted(is_grouped ? !moved : All(context, edges, is_in_place));
  if (!image.sorted()) ids_[Axis::kEdge] = std::move(order);
}

Csr::Csr(const GraphImage& image)
    : axis_(Axis::kDst), counts_(image.counts()), offsets_(image.offsets()) {
  ids_[Axis::kSrc] = image.Ids(Axis::kSrc);
  ids_[Axis::kLabel] = image.Ids(Axis::kLabel);
  if (!image.sorted()) ids_[Axis::kEdge] = image.Ids(Axis::kEdge);
  FindHubs();
}

Csr::Csr(const Context& context, const Csr& base, Axis axis)
    : axis_(axis),
      counts_(base.counts_),
      owned_offsets_(Allocate<int64_t>(num_rows() + 1)),
      offsets_(owned_offsets_.get()) {
  const int64_t edges = base.num_edges();
  const IndexView rows = base.Ids(context, axis);
  const IndexView base_edges = base.Ids(context, Axis::kEdge);
  // Until the last step, the array of edge ids holds positions in `base`.
  IndexArray& positions = ids_[Axis::kEdge] =
      IndexArray(edges, counts_[Axis::kEdge]);
  IndexArray& dst = ids_[Axis::kDst] = IndexArray(edges, counts_[Axis::kDst]);
  // base.Ids would give the same rows, but would keep them in memory.
  const IndexArray base_rows = base.ExpandRows(context);
  GroupByRow(context, {rows, base_rows.view(), edges, num_rows()},
             {offsets_, dst, positions});
  FindHubs();
  const Axis third = axis == Axis::kSrc ? Axis::kLabel : Axis::kSrc;
  const auto through = [at = positions.view()](IndexView ids) {
    return [=](int64_t i) { return ids[at[i]]; };
  };
  if (counts_[third] > 0) {
    ids_[third] = Tabulate(context, edges, counts_[third],
                           through(base.Ids(context, third)));
  }
  if (!base_edges.is_identity())
    SetEach(context, positions, edges, through(base_edges));
}

IndexView Csr::Ids(const Context& context, Axis axis) const {
  if (axis != axis_) return ids_[axis].view();
  return row_ids_.Get([&] { return ExpandRows(context); }).view();
}

const Panels* Csr::PanelsFor(const Context& context, IndexView ids,
                             int64_t row_bytes) const {
  const Axis other = axis_ == Axis::kDst ? Axis::kSrc : Axis::kDst;
  if (ids.narrow == nullptr || ids.narrow != ids_[other].view().narrow ||
      !Panels::Suit(*this, row_bytes) || !wants_panels_.exchange(true)) {
    return nullptr;
  }
  return &panels_.Get([&] { return Panels(context, *this, ids.narrow); });
}

bool Csr::MayWalkByEdge() const {
  return num_edges() == counts_[Axis::kEdge] &&
         !ids_[Axis::kEdge].view().is_identity() &&
         wants_edge_order_.exchange(true);
}

IndexView Csr::IdsByEdge(const Context& context, Axis axis) const {
  if (axis == Axis::kEdge) return {};
  return ids_by_edge_[axis]
      .Get([&] { return ListIdsByEdge(context, axis); })
      .view();
}

IndexArray Csr::ListIdsByEdge(const Context& context, Axis axis) const {
  const IndexView edges = Ids(context, Axis::kEdge);
  const IndexView ids = Ids(context, axis);
  const int64_t count = counts_[Axis::kEdge];
  IndexArray by_edge(count, counts_[axis]);
  if (num_edges() < count)
    SetEach(context, by_edge, count, [](int64_t /*edge*/) { return -1; });
  context.ParallelRanges(num_edges(), kIdsPerTask,
                         [&](int64_t begin, int64_t end) {
                           for (int64_t i = begin; i < end; ++i)
                             by_edge.Set(edges[i], ids[i]);
                         });
  return by_edge;
}

IndexArray Csr::ExpandRows(const Context& context) const {
  IndexArray rows(num_edges(), num_rows());
  ForRowRuns(context, *this, kIdsPerTask, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t i = offsets_[row]; i < offsets_[row + 1]; ++i)
        rows.Set(i, row);
    }
  });
  return rows;
}

void Csr::FindHubs() {
  for (int64_t row = 0; row < num_rows(); ++row) {
    if (Degree(row) > kSegmentEdges) hubs_.push_back(row);
  }
}

bool Csr::SortRowsBySource(const Context& context, IndexArray& edges) {
  std::atomic<bool> moved = false;
  // Sorting an id costs several times as much as copying it.
  ForRowRuns(context, *this, kIdsPerTask / 4, [&](int64_t begin, int64_t end) {
    if (RowSorter(ids_[Axis::kSrc], edges, counts_[Axis::kSrc])
            .Sort({offsets_ + begin, offsets_ + end + 1}))
      moved = true;
  });
  return moved;
}

int64_t FirstRowOfPart(const Csr& csr, int64_t part, int64_t parts,
                       int64_t row_cost) {
  if (part == 0 || part == parts) return part == 0 ? 0 : csr.num_rows();
  const int64_t total = csr.num_edges() + row_cost * csr.num_rows();
  const auto goal = static_cast<int64_t>(__int128_t{total} * part / parts);
  const auto rows = std::views::iota(int64_t{0}, csr.num_rows());
  const auto is_before = [&](int64_t row) {
    return csr.offsets()[row] + row_cost * row < goal;
  };
  return static_cast<int64_t>(std::ranges::partition_point(rows, is_before) -
                              rows.begin());
}

}  // namespace edgefold::internal
