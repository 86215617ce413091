#ifndef EDGEFOLD_KERNELS_MESSAGE_TABLE_ORDER_H_
#define EDGEFOLD_KERNELS_MESSAGE_TABLE_ORDER_H_

#include <cstdint>
#include <vector>

#include "kernels/topology/indices.h"

namespace edgefold::internal {

// Items grouped by the row of a table that they read, each group in ascending
// order. Row r has those at [offsets[r], offsets[r + 1]).
struct TableOrder {
  std::vector<int64_t> offsets;
  IndexArray items;
};

// Item i reads row rows[i], or is left out if that is -1.
TableOrder OrderByTable(IndexView rows, int64_t num_items, int64_t num_rows);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_TABLE_ORDER_H_
