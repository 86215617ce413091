#ifndef EDGEFOLD_KERNELS_CUDA_FOLD_ROW_FINDER_H_
#define EDGEFOLD_KERNELS_CUDA_FOLD_ROW_FINDER_H_

#include <cstdint>

#include "kernels/message/arithmetic.h"

namespace edgefold::internal::cuda {

// Finds the row of the item at a position of the walk. It goes through each
// table that is not null, in turn.
struct RowFinder {
  const int32_t* order = nullptr;
  const int32_t* ids = nullptr;
  const int32_t* map = nullptr;
};

// Only a kernel may call it.
EDGEFOLD_ANYWHERE int32_t RowAt(const RowFinder& finder, int64_t position) {
  auto row = static_cast<int32_t>(position);
  if (finder.order != nullptr) row = finder.order[row];
  if (finder.ids != nullptr) row = finder.ids[row];
  return finder.map != nullptr ? finder.map[row] : row;
}

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_FOLD_ROW_FINDER_H_
