#include "kernels/cpu/fold/walk.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <ranges>

#include "kernels/cpu/hubs.h"

namespace edgefold::internal::cpu {
namespace {

bool NeedsRanks(const Instruction& instruction) {
  return instruction.code == Instruction::Code::kWon ||
         instruction.winners >= 0;
}

// `from` and `to` may be the same.
void Translate(IndexView ids, std::span<const int64_t> from, int64_t* to) {
  if (const int32_t* narrow = ids.narrow) {
    std::ranges::transform(from, to, [=](int64_t i) { return narrow[i]; });
  } else {
    std::ranges::transform(from, to, [=](int64_t i) { return ids[i]; });
  }
}

}  // namespace

Walk::Walk(const Context& context, const Topology& topology, const Pass& pass,
           const PassArguments& arguments)
    : num_items_(arguments.num_items), row_lookup_(pass.row_lookup) {
  const bool by_table = pass.rows.table >= 0;
  const Csr* csr = nullptr;
  if (pass.items == kEdges) {
    const bool needs_ranks = std::ranges::any_of(pass.instructions, NeedsRanks);
    const Axis any = needs_ranks ? Axis::kDst : Axis::kEdge;
    csr = &topology.GroupedBy(
        context, row_lookup_ < 0 || by_table ? any : pass.rows.axis);
    num_items_ = csr->num_edges();
    if (needs_ranks) PrepareRanks(context, topology, *csr);
  }
  finders_.reserve(pass.lookups.size());
  for (const Lookup& lookup : pass.lookups) {
    finders_.push_back(
        {csr != nullptr ? topology.Ids(context, *csr, lookup.via) : IndexView(),
         lookup.map < 0 ? IndexView() : arguments.maps[lookup.map].view()});
  }
  if (by_table) {
    const RowFinder finder = finders_[row_lookup_];
    num_rows_ = arguments.num_rows;
    const IndexArray rows =
        Tabulate(context, num_items_, num_rows_,
                 [=](int64_t item) { return finder.map[finder.ids[item]]; });
    order_ = OrderByTable(rows.view(), num_items_, num_rows_);
    offsets_ = order_.offsets.data();
  } else if (row_lookup_ >= 0 && csr != nullptr) {
    num_rows_ = csr->num_rows();
    offsets_ = csr->offsets();
  }
}

void Walk::PrepareRanks(const Context& context, const Topology& topology,
                        const Csr& csr) {
  const Csr& by_dst = topology.GroupedBy(context, Axis::kDst);
  CheckWinnersFit(by_dst);
  dst_offsets_ = by_dst.offsets();
  rank_keys_ = topology.Ids(context, by_dst, Axis::kDst);
  if (&csr == &by_dst) return;
  const IndexView edges = topology.Ids(context, by_dst, Axis::kEdge);
  ranks_by_edge_ = IndexArray(topology.Count(Axis::kEdge),
                              std::numeric_limits<int32_t>::max());
  context.ParallelRanges(
      num_items_, kIdsPerTask, [&](int64_t begin, int64_t end) {
        for (int64_t position = begin; position < end; ++position)
          ranks_by_edge_.Set(edges[position],
                             position - dst_offsets_[rank_keys_[position]]);
      });
  rank_keys_ = topology.Ids(context, csr, Axis::kEdge);
}

std::vector<WalkTask> Walk::Divide(int64_t grain, int64_t longest_row) const {
  if (num_items_ == 0 && num_rows_ == 0) return {{0, 0}};
  std::vector<WalkTask> tasks;
  if (offsets_ == nullptr) {
    for (int64_t begin = 0; begin < num_items_; begin += grain)
      tasks.push_back({begin, std::min(begin + grain, num_items_)});
    return tasks;
  }
  int64_t segments = 0;
  for (int64_t row = 0; row < num_rows_; row = tasks.back().end_row) {
    if (Degree(row) > longest_row) {
      for (int64_t begin = offsets_[row]; begin < offsets_[row + 1];
           begin += longest_row) {
        tasks.push_back({begin,
                         std::min(begin + longest_row, offsets_[row + 1]), row,
                         row + 1, segments++});
      }
      continue;
    }
    const int64_t limit = offsets_[row] + row + grain;
    int64_t end = *std::ranges::partition_point(
        std::views::iota(row + 1, num_rows_ + 1),
        [&](int64_t r) { return r < num_rows_ && offsets_[r] + r < limit; });
    // Only the last row can be a long one, as longest_row is at least the
    // grain.
    if (Degree(end - 1) > longest_row) --end;
    tasks.push_back({offsets_[row], offsets_[end], row, end});
  }
  return tasks;
}

void Walk::ListItems(int64_t first_step, std::span<int64_t> items) const {
  std::iota(items.begin(), items.end(), first_step);
  if (!order_.items.view().is_identity())
    Translate(order_.items.view(), items, items.data());
}

void Walk::FindRows(int lookup, std::span<const int64_t> items,
                    int64_t* rows) const {
  const RowFinder& finder = finders_[lookup];
  Translate(finder.ids, items, rows);
  if (!finder.map.is_identity())
    Translate(finder.map, {rows, items.size()}, rows);
}

void Walk::FindRanks(std::span<const int64_t> items, int64_t* ranks) const {
  Translate(rank_keys_, items, ranks);
  if (!ranks_by_edge_.view().is_identity())
    return Translate(ranks_by_edge_.view(), {ranks, items.size()}, ranks);
  for (size_t i = 0; i < items.size(); ++i)
    ranks[i] = items[i] - dst_offsets_[ranks[i]];
}

bool Walk::IsScattered(int lookup) const {
  const RowFinder& finder = finders_[lookup];
  return lookup != row_lookup_ &&
         !(finder.ids.is_identity() && finder.map.is_identity() &&
           order_.items.view().is_identity());
}

}  // namespace edgefold::internal::cpu
