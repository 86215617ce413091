// How kernels see arrays and graphs.

#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_OPERANDS_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_OPERANDS_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "kernels/array.h"
#include "kernels/cuda/device/queue.h"
#include "kernels/topology/axis.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cuda {

enum class Element : uint8_t {
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kInt32,
  kInt64,
};
Element ElementOf(DType dtype);

// An input, each of whose rows is contiguous. Offsets within a row fit in 32
// bits, so one instruction finds a row's 64-bit address.
struct Term {
  const void* data = nullptr;
  int32_t row_bytes = 0;
  const int32_t* ids = nullptr;  // The row of each position.
  Element element = Element::kFloat32;
};

// An output, likewise. Nothing is written to one without data.
struct Sink {
  void* data = nullptr;
  int32_t row_bytes = 0;
  Element element = Element::kFloat32;
};

// One CSR of a graph.
struct Rows {
  const int32_t* offsets;
  const int32_t* ids;       // The row of each position.
  const int32_t* edge_ids;  // The edge of each position.
  int32_t count;
  int32_t edges;  // Including those in no row.
  bool has_hubs;
};

// The type in which kernels read vectors of features, and how many elements one
// lane takes. It follows from shapes and types alone, as the bits depend on it.
struct Packing {
  // 16 bytes for each lane if `width` allows. Otherwise one element, and half
  // types are widened first.
  Packing(DType features, int64_t width);

  DType dtype;
  int size;
};

// Hands a call's arrays to kernels, for a walk over one CSR. Any that they
// cannot take as they are go through a copy, which this keeps alive.
class Operands {
 public:
  // For kEdge, it is any of the CSRs.
  Operands(const Queue& queue, const Topology& graph, Axis rows);

  Rows rows() const;
  const int32_t* Ids(Axis axis) const;

  // `view` as `dtype`, in aligned packs of `pack` elements.
  Term Read(const TensorView& view, Axis axis, DType dtype, int pack = 1);
  Sink Write(const TensorView& view, int pack = 1);
  // Completes the outputs. Call it after the last launch.
  void Finish();

 private:
  const Queue& queue_;
  const Topology& graph_;
  Axis rows_;  // As stored.
  std::vector<Array> kept_;
  std::vector<std::pair<Array, TensorView>> unfinished_;
};

// `view` itself if it is contiguous, of that type, and aligned to `alignment`
// bytes; otherwise a copy that is.
Array Contiguous(const Queue& queue, const TensorView& view, DType dtype,
                 int64_t alignment = 1);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_OPERANDS_H_
