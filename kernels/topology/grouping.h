#ifndef EDGEFOLD_KERNELS_TOPOLOGY_GROUPING_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_GROUPING_H_

#include <cstdint>

#include "kernels/context.h"
#include "kernels/topology/indices.h"

namespace edgefold::internal {

// With more rows than this, their counters outgrow a core's cache.
inline constexpr int64_t kMostRowsGroupedDirectly = 1 << 18;

// Edge i lies in rows[i], or in no row if that is -1, and carries values[i].
struct UngroupedEdges {
  IndexView rows;
  IndexView values;
  int64_t count;
  int64_t num_rows;
};

// Row r has the positions [offsets[r], offsets[r + 1]).
struct GroupedEdges {
  int64_t* offsets;
  IndexArray& values;
  IndexArray& edges;
};

// A stable sort of the edges by row. It fills in `to`.
void GroupByRow(const Context& context, const UngroupedEdges& from,
                const GroupedEdges& to);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_GROUPING_H_
