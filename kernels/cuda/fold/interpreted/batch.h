// A batch is the stretch of a pass's items that one launch handles. Its slots
// are in global memory.

#ifndef EDGEFOLD_KERNELS_CUDA_FOLD_INTERPRETED_BATCH_H_
#define EDGEFOLD_KERNELS_CUDA_FOLD_INTERPRETED_BATCH_H_

#include <cstdint>

#include "kernels/cuda/device/dropout.h"
#include "kernels/cuda/device/operands.h"
#include "kernels/cuda/device/queue.h"
#include "kernels/cuda/fold/row_finder.h"
#include "kernels/message/pass.h"

namespace edgefold::internal::cuda {

// A Register, bound to memory. With no `data` it is `constant`.
struct Place {
  void* data = nullptr;
  Element element = Element::kFloat32;
  bool is_slot = false;  // A slot's rows count from the start of the batch.
  RowFinder finder = {};
  int64_t stride = 0;
  int64_t outer_step = 0;
  int64_t middle_step = 0;
  int64_t inner_step = 1;
  double constant = 0;
};

struct Batch {
  int64_t first;  // Its first step.
  int64_t count;
  // If set, row r has the steps [offsets[r], offsets[r + 1]), and those after
  // the last row are padding. The host cannot know where that starts.
  const int32_t* offsets;
  int64_t rows;
  RowFinder edges;
};

// A total is first summed in groups of this many items, each into its own row.
inline constexpr int64_t kItemsPerGroup = 64;

struct Operation {
  const Instruction& instruction;
  DType wide_type;
  Place x;
  Place y;
  Place z;
  Place out;
  int32_t* winners;
  DeviceDropout dropout;
};

// A sink's `out` must be contiguous, in the wide type, and start as zeros.
void RunOnBatch(const Queue& queue, const Operation& operation,
                const Batch& batch);
// Completes the rows of a sink, after its last batch.
void FinishRows(const Queue& queue, const Operation& sink, const Batch& batch);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_FOLD_INTERPRETED_BATCH_H_
