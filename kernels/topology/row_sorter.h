#ifndef EDGEFOLD_KERNELS_TOPOLOGY_ROW_SORTER_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_ROW_SORTER_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "kernels/topology/indices.h"

namespace edgefold::internal {

// Orders rows of a CSR by source. Edges with one source keep their order.
class RowSorter {
 public:
  RowSorter(IndexArray& sources, IndexArray& edges, int64_t num_sources);

  void Sort(int64_t begin, int64_t end);

 private:
  // A comparison sort spends most of its time on mispredicted branches. The
  // first two sorts below avoid those, but need 32-bit ids.
  static void ByCounting(int32_t* sources, int32_t* edges, int count);
  void ByDigits(int32_t* sources, int32_t* edges, int64_t count);
  void ByComparison(int64_t begin, int64_t end);

  IndexArray& sources_;
  IndexArray& edges_;
  int source_bits_;
  std::vector<int32_t> spare_;
  std::vector<std::pair<int64_t, int64_t>> pairs_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_ROW_SORTER_H_
