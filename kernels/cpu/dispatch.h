#ifndef EDGEFOLD_KERNELS_CPU_DISPATCH_H_
#define EDGEFOLD_KERNELS_CPU_DISPATCH_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/cpu/message.h"
#include "kernels/dtype.h"
#include "kernels/ops.h"

namespace edgefold::internal::cpu {

struct Reduction {
  Reducer reducer;  // kSum, kMean, kMax, kMin or kProd.
  // Row r reduces the positions [offsets[r], offsets[r + 1]).
  std::span<const int64_t> offsets;
};

struct Range {
  int64_t begin;
  int64_t end;
};

// The gradient of copy_u_max: each element of a destination's row of `values`
// is added to the wide `sums`, in the row of the edge that won it.
struct WinnerScatter {
  const int64_t* offsets;
  const Term& values;
  const int32_t* winners;
  int64_t winners_stride;
  Sink sums;
};

// The single-threaded SIMD kernels for one element type on one target.
struct Kernels {
  const char* target;
  // Writes consecutive rows of `out`. The message keeps its runs.
  void (*reduce_rows)(const Message&, const Reduction&, const Sink& out);
  // These write the messages of the positions [begin, end): the first for
  // messages that keep their runs, the second for those that sum them.
  void (*map_edges)(const Message&, int64_t begin, int64_t end, const Sink&);
  void (*dot_edges)(const Message&, int64_t begin, int64_t end, const Sink&);
  // Writes, by position and wide, the product of the terms after the first of a
  // kScaled message: one scalar for each run.
  void (*gather_scalars)(const Message&, int64_t begin, int64_t end,
                         const Sink&);
  void (*scatter_to_winners)(const WinnerScatter&, Range rows, Range columns);
};

// For the best target that this machine runs.
const Kernels& KernelsFor(DType dtype);

// For tests and benchmarks: the targets that were built and that this machine
// runs, and a way to force one. An empty name restores the best.
std::vector<std::string> SimdTargets();
void ForceSimdTarget(std::string_view name);

// Each is in a file of its own, so that they compile in parallel.
const Kernels& Float16Kernels();
const Kernels& BFloat16Kernels();
const Kernels& Float32Kernels();
const Kernels& Float64Kernels();

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_DISPATCH_H_
