// How kernels see arrays and graphs.

#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_VIEWS_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_VIEWS_H_

#include <cstdint>

namespace edgefold::internal::cuda {

enum class Element : uint8_t {
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kInt32,
  kInt64,
};

// An input, each of whose rows is contiguous. Offsets within a row fit in 32
// bits, so one instruction finds a row's 64-bit address.
struct Term {
  const void* data = nullptr;
  int32_t row_bytes = 0;
  const int32_t* ids = nullptr;  // The row at each CSR position; see IdAt.
  Element element = Element::kFloat32;
};

// An output, laid out like a Term. If `data` is null, it is not wanted.
struct Sink {
  void* data = nullptr;
  int32_t row_bytes = 0;
  Element element = Element::kFloat32;
};

// One CSR of a graph.
struct Rows {
  const int32_t* offsets;
  const int32_t* order;     // In which teams take the rows; see IdAt.
  const int32_t* ids;       // The row of each position.
  const int32_t* edge_ids;  // The edge of each position.
  int32_t count;
  int32_t edges;  // Including those in no row.
  bool has_hubs;
};

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_VIEWS_H_
