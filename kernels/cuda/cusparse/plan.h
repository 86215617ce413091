#ifndef EDGEFOLD_KERNELS_CUDA_CUSPARSE_PLAN_H_
#define EDGEFOLD_KERNELS_CUDA_CUSPARSE_PLAN_H_

#include <cstdint>
#include <memory>

#include "kernels/cuda/cusparse/library.h"
#include "kernels/cuda/device/queue.h"
#include "kernels/topology/gpu_image.h"

namespace edgefold::internal::cuda {

// A product of a graph's matrix, whose rows are destinations. All three arrays
// are contiguous, and float32 or float64. The op writes one of them:
//
//   the weighted sum   destinations = edges x sources
//   the sampled dot    edges = destinations x sources', where there is an edge
struct SparseProduct {
  bool is_dot;
  const TensorView& edges;
  const TensorView& sources;
  const TensorView& destinations;

  int64_t width() const { return sources.size() / sources.shape()[0]; }
};

// The descriptors, workspace and preprocessing for one op, width and type on
// one graph. Calls must not be concurrent, as all plans share a GPU's handle.
class CusparsePlan {
 public:
  // Null if cuSPARSE declines.
  static std::unique_ptr<CusparsePlan> Create(const CusparseLibrary& library,
                                              const Queue& queue,
                                              const GpuImage& graph,
                                              const SparseProduct& product);
  CusparsePlan(const CusparsePlan&) = delete;
  CusparsePlan& operator=(const CusparsePlan&) = delete;
  ~CusparsePlan();

  // Returns false if cuSPARSE declines.
  bool Run(const Queue& queue, const SparseProduct& product);

 private:
  enum class Step : uint8_t { kMeasure, kPreprocess, kMultiply };

  CusparsePlan(const CusparseLibrary& library, const SparseProduct& product);

  bool Describe(const GpuImage& graph, const SparseProduct& product);
  bool Call(Step step);

  const CusparseLibrary& library_;
  bool is_dot_;
  cudaDataType type_;
  cusparseHandle_t handle_ = nullptr;
  cusparseSpMatDescr_t edges_ = nullptr;
  cusparseDnMatDescr_t sources_ = nullptr;
  cusparseDnMatDescr_t destinations_ = nullptr;
  size_t workspace_bytes_ = 0;
  std::shared_ptr<void> workspace_;
  cudaEvent_t last_use_ = nullptr;  // Of the workspace, on any stream.
};

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_CUSPARSE_PLAN_H_
