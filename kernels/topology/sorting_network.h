#ifndef EDGEFOLD_KERNELS_TOPOLOGY_SORTING_NETWORK_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_SORTING_NETWORK_H_

#include <cstdint>
#include <span>

namespace edgefold::internal {

// A key is a source followed by this many bits, for its edge's index in the
// row.
inline constexpr int kNetworkBits = 6;
inline constexpr int64_t kLongestNetworkRow = 1 << kNetworkBits;

// As RowSorter::Sort, but skips longer rows. The keys must fit in 31 bits.
bool SortShortRows(std::span<const int64_t> offsets, int32_t* sources,
                   int32_t* edges);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_SORTING_NETWORK_H_
