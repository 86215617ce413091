#include "kernels/message/table_order.h"

#include <numeric>

namespace edgefold::internal {

// A counting sort. Entry r + 1 of the offsets is where row r goes on, and so
// ends as that row's end.
TableOrder OrderByTable(IndexView rows, int64_t num_items, int64_t num_rows) {
  TableOrder order{std::vector<int64_t>(num_rows + 2),
                   IndexArray(num_items, num_items)};
  std::vector<int64_t>& offsets = order.offsets;
  for (int64_t item = 0; item < num_items; ++item) {
    if (rows[item] >= 0) ++offsets[rows[item] + 2];
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  for (int64_t item = 0; item < num_items; ++item) {
    if (rows[item] >= 0) order.items.Set(offsets[rows[item] + 1]++, item);
  }
  offsets.pop_back();
  return order;
}

}  // namespace edgefold::internal
