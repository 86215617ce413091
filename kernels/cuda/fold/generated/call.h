#ifndef EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_CALL_H_
#define EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_CALL_H_

#include <cstdint>

#include "kernels/cuda/device/dropout.h"
#include "kernels/cuda/device/views.h"
#include "kernels/cuda/fold/row_finder.h"

namespace edgefold::internal::cuda {

// An array whose rows are each contiguous.
struct RowArray {
  void* data;
  int32_t row_bytes;
};

// The one parameter of every generated kernel. The source refers to an entry of
// these tables by its number, so it holds no address and no user's number.
struct FoldCall {
  static constexpr int kMostArrays = 48;
  static constexpr int kMostFinders = 12;
  static constexpr int kMostConstants = 96;
  static constexpr int kMostDropouts = 4;

  Rows rows;
  int32_t spans;     // For a walk over rows, as in RowGrids.
  int32_t per_team;  // For any other walk, how many items a team takes.
  void* partials;
  RowArray arrays[kMostArrays];
  RowFinder finders[kMostFinders];
  double constants[kMostConstants];
  DeviceDropout dropouts[kMostDropouts];
};

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_CALL_H_
