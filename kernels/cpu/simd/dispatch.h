#ifndef EDGEFOLD_KERNELS_CPU_SIMD_DISPATCH_H_
#define EDGEFOLD_KERNELS_CPU_SIMD_DISPATCH_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/cpu/simd/message.h"
#include "kernels/cpu/simd/packed.h"
#include "kernels/dtype.h"
#include "kernels/ops.h"
#include "kernels/topology/panels.h"

namespace edgefold::internal::cpu {

struct Reduction {
  Reducer reducer;  // kSum, kMean, kMax, kMin or kProd.
  // Row r reduces the positions [offsets[r], offsets[r + 1]).
  std::span<const int64_t> offsets;
};

// The gradient of copy_u_max: each element of a destination's row of `values`
// is added to the winning edge's row of `sums`, which is wide and holds only
// the columns that are asked for.
struct WinnerScatter {
  const int64_t* offsets;
  const Term& values;
  const int32_t* winners;
  int64_t winners_stride;
  Sink sums;
};

// For each edge and head, a sum over that head's features.
struct HeadSums {
  const Term& x;
  const Term& y;
  int64_t heads;
  int64_t width;  // Of one head.
  // If null, the sum is x . y. Otherwise it is weight . leaky_relu(x + y).
  const std::byte* weight = nullptr;  // Wide.
  double negative_slope = 0;
};

// One slice of the features, for one part of a CSR's Panels.
struct PanelTask {
  const Panels& panels;
  const Panels::Part& part;
  const Term& x;
  const std::byte* weights;  // Wide, ordered as part.columns; or null.
  int64_t width;             // Of a whole row.
  Range slice;
  Reducer reducer;
  const Sink& rows;
  const Sink& segments;
  std::byte* panel;   // Room for a slice of each of a panel's columns.
  std::byte* states;  // Room for a slice per unit, or two with winners.
};

// The single-threaded SIMD kernels for one element type on one target.
struct Kernels {
  const char* target;
  int64_t lanes;  // Of the wide type, in one vector.

  // Both write the messages that have code of their own, and keep their runs.
  // The first writes consecutive rows, and takes max and min only of a kCopy.
  void (*reduce_rows)(const Message&, const Reduction&, const Sink& out);
  void (*map_edges)(const Message&, Range positions, const Sink& out);

  // These form packed messages. The first is for a kPair that multiplies and
  // sums its runs. The third applies the term's op to `size` elements.
  void (*dot_edges)(const Message&, Range positions, std::byte* out);
  void (*pack)(const Term&, const Expansion&, Range positions, std::byte* out);
  void (*combine_packed)(const Term&, int64_t size, std::byte* values,
                         const std::byte* operands);
  void (*sum_packed)(AxisSum, const std::byte* values, std::byte* sums);
  // Writes the rows that end within the messages. The first row may have begun
  // in the call before, which had the same `carry`. That may be null if all
  // rows are whole.
  void (*reduce_packed)(const PackedRows&, const Reduction&, const Sink& out,
                        std::byte* carry);
  void (*store_packed)(const PackedRows&, const Sink& out);

  // These two are only for a wide type. The first adds each row of `values`,
  // divided by its degree for kMean, to the rows of `sums` that its edges have.
  void (*push_rows)(const Term& values, int64_t width, const Reduction&,
                    const Sink& sums);
  // `inputs` are the messages of prod, and their tangents.
  void (*other_products)(std::span<const Term> inputs, int64_t width,
                         std::span<const int64_t> offsets, const Sink& out);

  void (*scatter_to_winners)(const WinnerScatter&, Range rows, Range columns);
  // Writes wide values, by position and then head.
  void (*sum_heads)(const HeadSums&, Range positions, std::byte* buffer);
  // Gives the same bits as reduce_rows.
  void (*reduce_panels)(const PanelTask&);
  // Copies past the cache. Call hwy::FlushStream before another thread reads.
  void (*stream_bytes)(const std::byte* from, std::byte* to, int64_t count);
};

// Returns the kernels for the best SIMD target that this machine runs.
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

#endif  // EDGEFOLD_KERNELS_CPU_SIMD_DISPATCH_H_
