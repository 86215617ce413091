#ifndef EDGEFOLD_KERNELS_TOPOLOGY_PANELS_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_PANELS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/context.h"
#include "kernels/runtime/memory.h"

namespace edgefold::internal {

class Csr;

// An index of a dense CSR that lets a kernel gather from a core's cache. A
// column is the other end of an edge, such as its source. A panel is a range of
// columns, sized so that kSliceBytes of features from each fill half that
// cache. The rows are cut into parts, for threads.
class Panels {
 public:
  static constexpr int64_t kSliceBytes = 128;

  // A unit is reduced on its own, as in RowSchedule: a row or a hub's segment.
  struct Unit {
    int64_t number;
    bool is_segment;
    int32_t size;
  };

  // A unit's edges in one panel. They are consecutive, as columns ascend.
  struct Run {
    int32_t unit;   // Within the part.
    uint16_t rank;  // The index of its first edge within the unit.
    uint16_t size;
  };
  // Prefetching may read this many runs past a panel's last one.
  static constexpr int64_t kRunsOfPadding = 8;

  struct Part {
    int64_t begin;  // The part has the positions [begin, end).
    int64_t end;
    std::vector<Unit> units;
    std::vector<Run> runs;     // By panel, and then unit.
    Buffer<uint16_t> columns;  // Within the panel, in the order of the runs.
    // For each panel and one more, where its runs and its columns start.
    std::vector<int64_t> first_run;
    std::vector<int64_t> first_column;
  };

  // Whether rows of this many bytes, gathered by `csr`, gain from panels.
  static bool Suit(const Csr& csr, int64_t row_bytes);

  // `columns` holds the column of the edge at each position of `csr`.
  Panels(const Context& context, const Csr& csr, const int32_t* columns);

  int shift() const { return shift_; }  // From a column to its panel.
  int64_t num_columns() const { return num_columns_; }
  int64_t num_panels() const { return ((num_columns_ - 1) >> shift_) + 1; }
  std::span<const Part> parts() const { return parts_; }

 private:
  void Fill(const int32_t* columns, Part& part) const;

  int shift_;
  int64_t num_columns_;
  std::vector<Part> parts_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_PANELS_H_
