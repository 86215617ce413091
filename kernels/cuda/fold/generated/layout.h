// Decides how many kernels a Dataflow takes, and where each keeps its values.

#ifndef EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_LAYOUT_H_
#define EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_LAYOUT_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/cuda/fold/generated/dataflow.h"

namespace edgefold::internal::cuda {

// One kernel, which gives some of a pass's outputs.
struct KernelLayout {
  // When a step runs. Only reads of arrays can run early.
  enum class Time : uint8_t {
    kNever,   // This kernel does not need it.
    kPerRow,  // Once, before the row's items.
    kAhead,   // With the loads of the next few items.
    kInTurn,
  };

  // Whether the team of each tile has only its own part of the step's value.
  bool IsTiled(const Dataflow& flow, int step) const;
  int RegistersOf(const Dataflow& flow, int step) const;

  bool walks_rows;
  std::vector<int> outputs;
  std::vector<Time> times = {};     // By step.
  std::vector<bool> is_whole = {};  // By step: other lanes need its elements.
  int tile_registers = 0;
  int64_t tiles = 1;
  int unroll = 1;
  int resident_blocks = 1;
  bool splits_rows = true;
  int64_t state_bytes = 0;  // At least the size of a lane's state for a row.
  std::vector<int64_t> buffer_offsets = {};
  int64_t shared_elements = 0;  // For each team.
};

// Whether it is a sink that combines all the items. Its kernel writes a partial
// sum for each row or block, and those are added up afterwards.
bool IsTotal(const Step& step);

// Nothing if a value is too large for a team's registers or shared memory.
std::optional<std::vector<KernelLayout>> LayOutKernels(const Pass& pass,
                                                       const Dataflow& flow);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_LAYOUT_H_
