#include "kernels/csr.h"

#include <algorithm>
#include <atomic>
#include <ranges>
#include <utility>

namespace edgefold::internal {
namespace {

IndexArray Gather(const Context& context, IndexView ids, int64_t bound,
                  IndexView order, int64_t size) {
  if (ids.is_identity() && order.is_identity()) return {};
  return Tabulate(context, size, bound,
                  [=](int64_t i) { return ids[order[i]]; });
}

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

template <class Body>
void ForRowRuns(const Context& context, const Csr& csr, const Body& body) {
  const int64_t parts = (csr.num_edges() + csr.num_rows()) / kIdsPerTask + 1;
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
  Group(context, dst, count, order);
  const int64_t edges = num_edges();
  for (int64_t i = edges; i < count; ++i) order.Set(i, 0);
  const auto store = [&](Axis axis, IndexView ids) {
    ids_[axis] = image.Ids(axis);
    SetEach(context, ids_[axis], count,
            [&](int64_t i) { return ids[order[i]]; });
  };
  store(Axis::kSrc, src);
  SortRowsBySource(context, order);
  if (counts_[Axis::kLabel] > 0) store(Axis::kLabel, label);
  // Edges that came sorted need no lookup to find their data.
  image.set_sorted(
      All(context, edges, [&](int64_t i) { return order[i] == i; }));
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
  IndexArray order(base.num_edges(), base.num_edges());
  Group(context, base.Ids(context, axis), base.num_edges(), order);
  for (const Axis other : {Axis::kSrc, Axis::kDst, Axis::kEdge, Axis::kLabel}) {
    if (other == axis || counts_[other] == 0) continue;
    ids_[other] = Gather(context, base.Ids(context, other), counts_[other],
                         order.view(), num_edges());
  }
}

IndexView Csr::Ids(const Context& context, Axis axis) const {
  if (axis != axis_) return ids_[axis].view();
  const auto expand = [&] {
    IndexArray rows(num_edges(), num_rows());
    ForRowRuns(context, *this, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        for (int64_t i = offsets_[row]; i < offsets_[row + 1]; ++i) {
          rows.Set(i, row);
        }
      }
    });
    return rows;
  };
  return row_ids_.Get(expand).view();
}

// A counting sort. Each part of the input has its own counts, so that the parts
// can be scattered at once and stay in order.
void Csr::Group(const Context& context, IndexView rows, int64_t edges,
                IndexArray& order) {
  const int64_t size = num_rows();
  const int64_t parts = std::clamp<int64_t>(edges / std::max(size, kIdsPerTask),
                                            1, context.num_threads());
  const Buffer<int64_t> cursors = Allocate<int64_t>(parts * size);

  const auto for_each_edge = [&](bool first_pass, const auto& visit) {
    context.ParallelFor(parts, [&](int64_t part, int /*worker*/) {
      int64_t* own = cursors.get() + part * size;
      if (first_pass) std::fill_n(own, size, 0);
      const int64_t end = edges * (part + 1) / parts;
      for (int64_t i = edges * part / parts; i < end; ++i) {
        if (const int64_t row = rows[i]; row >= 0) visit(own[row], i);
      }
    });
  };
  for_each_edge(true, [](int64_t& count, int64_t /*edge*/) { ++count; });
  int64_t total = 0;
  for (int64_t row = 0; row < size; ++row) {
    offsets_[row] = total;
    for (int64_t part = 0; part < parts; ++part) {
      total += std::exchange(cursors[part * size + row], total);
    }
  }
  offsets_[size] = total;
  for_each_edge(
      false, [&](int64_t& cursor, int64_t edge) { order.Set(cursor++, edge); });
  FindHubs();
}

void Csr::FindHubs() {
  for (int64_t row = 0; row < num_rows(); ++row) {
    if (Degree(row) > kSegmentEdges) hubs_.push_back(row);
  }
}

void Csr::SortRowsBySource(const Context& context, IndexArray& order) {
  IndexArray& src = ids_[Axis::kSrc];
  // A source and an edge id make one integer, which sorts faster than a pair.
  const auto sort_rows = [&]<class Key>(int64_t first_row, int64_t end_row) {
    constexpr int kHalf = 4 * sizeof(Key);
    std::vector<Key> keys;
    for (int64_t row = first_row; row < end_row; ++row) {
      const int64_t begin = offsets_[row];
      keys.resize(offsets_[row + 1] - begin);
      for (int64_t i = 0; i < std::ssize(keys); ++i) {
        keys[i] = static_cast<Key>(src[begin + i]) << kHalf |
                  static_cast<Key>(order[begin + i]);
      }
      if (std::ranges::is_sorted(keys)) continue;
      std::ranges::sort(keys);
      for (int64_t i = 0; i < std::ssize(keys); ++i) {
        src.Set(begin + i, static_cast<int64_t>(keys[i] >> kHalf));
        order.Set(begin + i, static_cast<int64_t>(keys[i] << kHalf >> kHalf));
      }
    }
  };
  const bool narrow = src.view().narrow && order.view().narrow;
  ForRowRuns(context, *this, [&](int64_t begin, int64_t end) {
    if (narrow) {
      sort_rows.operator()<uint64_t>(begin, end);
    } else {
      sort_rows.operator()<__uint128_t>(begin, end);
    }
  });
}

int64_t FirstRowOfPart(const Csr& csr, int64_t part, int64_t parts,
                       int64_t row_cost) {
  if (part == 0 || part == parts) return part == 0 ? 0 : csr.num_rows();
  const int64_t total = csr.num_edges() + row_cost * csr.num_rows();
  const auto goal = static_cast<int64_t>(__int128_t{total} * part / parts);
  const auto rows = std::views::iota(int64_t{0}, csr.num_rows());
  return static_cast<int64_t>(std::ranges::partition_point(
                                  rows,
                                  [&](int64_t row) {
                                    return csr.offsets()[row] + row_cost * row <
                                           goal;
                                  }) -
                              rows.begin());
}

}  // namespace edgefold::internal
