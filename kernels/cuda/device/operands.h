#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_OPERANDS_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_OPERANDS_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "kernels/array.h"
#include "kernels/cuda/device/queue.h"
#include "kernels/cuda/device/views.h"
#include "kernels/topology/axis.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cuda {

Element ElementOf(DType dtype);

// A pack is the `size` elements of `dtype` that one lane loads at once. The
// choice affects rounding, so it depends on shapes and types, not on addresses.
struct Packing {
  // A pack is 16 bytes if they divide a row of `width`, if need be after half
  // types are widened to float. Otherwise, and for float64, it is one element.
  Packing(DType features, int64_t width);

  DType dtype;
  int size;
};

// Makes Terms and Sinks of a call's arrays, for a walk over one CSR. An array
// of the wrong type or layout goes through a copy, which this keeps alive.
class Operands {
 public:
  // Walks the CSR grouped by `rows`, or by destination if that is kEdge.
  Operands(const Queue& queue, const Topology& graph, Axis rows);

  Rows rows() const;
  const int32_t* Ids(Axis axis) const;
  // The same for IdAt, so null if each id is its position.
  const int32_t* IdsUnlessInOrder(Axis axis) const;

  // These give kernels access to `view` in aligned packs of `pack` elements.
  Term Read(const TensorView& view, Axis axis, DType dtype, int pack = 1);
  Sink Write(const TensorView& view, int pack = 1);
  // Copies back the outputs that needed a copy. Call it after the last launch.
  void Finish();

 private:
  const Queue& queue_;
  const Topology& graph_;
  Axis rows_;  // As the image stores it, before any reversal of the graph.
  std::vector<Array> kept_;
  std::vector<std::pair<Array, TensorView>> unfinished_;
};

// `view` itself if it is contiguous, of that type, and aligned to `alignment`
// bytes; otherwise a copy that is.
Array Contiguous(const Queue& queue, const TensorView& view, DType dtype,
                 int64_t alignment = 1);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_OPERANDS_H_
