// The order in which a pass visits its items, and its division into tasks. Both
// depend only on the pass and the graph, so results do not depend on threads.

#ifndef EDGEFOLD_KERNELS_CPU_FOLD_WALK_H_
#define EDGEFOLD_KERNELS_CPU_FOLD_WALK_H_

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/context.h"
#include "kernels/message/pass.h"
#include "kernels/message/table_order.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cpu {

// The items at the steps [begin, end) of a walk.
struct WalkTask {
  int64_t begin;
  int64_t end;
  int64_t first_row = 0;
  int64_t end_row = 0;
  // A task has whole rows, or else a segment of one long row, with this number.
  int64_t segment = -1;
};

class Walk {
 public:
  Walk(const Context& context, const Topology& topology, const Pass& pass,
       const PassArguments& arguments);

  int64_t num_items() const { return num_items_; }
  int64_t num_rows() const { return num_rows_; }
  int64_t Degree(int64_t row) const {
    return offsets_[row + 1] - offsets_[row];
  }
  bool has_ranks() const { return dst_offsets_ != nullptr; }

  // Cuts the walk into one or more tasks of about `grain` items and rows. A row
  // of more than `longest_row` items is cut into segments.
  std::vector<WalkTask> Divide(int64_t grain, int64_t longest_row) const;

  // An item is named by its position in the CSR or, if it is no edge, its row.
  // Each of these writes one number for each of `items`.
  void ListItems(int64_t first_step, std::span<int64_t> items) const;
  void FindRows(int lookup, std::span<const int64_t> items,
                int64_t* rows) const;
  void FindRanks(std::span<const int64_t> items, int64_t* ranks) const;

  // Whether successive items have rows far apart.
  bool IsScattered(int lookup) const;

 private:
  struct RowFinder {
    IndexView ids;
    IndexView map;
  };

  void PrepareRanks(const Context& context, const Topology& topology,
                    const Csr& csr);

  int64_t num_items_;
  int64_t num_rows_ = 0;
  const int64_t* offsets_ = nullptr;
  int row_lookup_;
  std::vector<RowFinder> finders_;
  TableOrder order_;  // Only for a walk by the rows of a table.
  // A rank follows from a position by destination, and else is looked up.
  const int64_t* dst_offsets_ = nullptr;
  IndexView rank_keys_;
  IndexArray ranks_by_edge_;
};

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_FOLD_WALK_H_
