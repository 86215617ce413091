#ifndef EDGEFOLD_KERNELS_TOPOLOGY_ROW_SORTER_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_ROW_SORTER_H_

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "kernels/topology/indices.h"

namespace edgefold::internal {

// Orders rows of a CSR by source. Edges with one source keep their order.
class RowSorter {
 public:
  RowSorter(IndexArray& sources, IndexArray& edges, int64_t num_sources);

  // Sorts the rows that `offsets` delimits, and returns whether any edge moved.
  bool Sort(std::span<const int64_t> offsets);

 private:
  // A comparison sort spends most of its time on mispredicted branches. A
  // sorting network and a radix sort avoid those, but need 32-bit ids.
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
