#include "kernels/cuda/cusparse/plan.h"

#include <map>
#include <new>

#include "kernels/cuda/device/memory.h"

namespace edgefold::internal::cuda {
namespace {

bool Succeeds(cusparseStatus_t status) {
  return status == CUSPARSE_STATUS_SUCCESS;
}

// Handles are never destroyed, since at exit the driver may be unloaded first.
cusparseHandle_t HandleOf(const CusparseLibrary& library, Device device) {
  static auto* const handles = new std::map<int, cusparseHandle_t>();
  cusparseHandle_t& handle = (*handles)[device.index()];
  if (handle == nullptr && !Succeeds(library.Create(&handle))) handle = nullptr;
  return handle;
}

}  // namespace

CusparsePlan::CusparsePlan(const CusparseLibrary& library,
                           const SparseProduct& product)
    : library_(library),
      is_dot_(product.is_dot),
      type_(product.edges.dtype() == kFloat64 ? CUDA_R_64F : CUDA_R_32F) {}

CusparsePlan::~CusparsePlan() {
  workspace_.reset();  // This waits for any call that is still running.
  if (edges_ != nullptr) library_.DestroySpMat(edges_);
  if (sources_ != nullptr) library_.DestroyDnMat(sources_);
  if (destinations_ != nullptr) library_.DestroyDnMat(destinations_);
  if (last_use_ != nullptr) cudaEventDestroy(last_use_);
}

std::unique_ptr<CusparsePlan> CusparsePlan::Create(
    const CusparseLibrary& library, const Queue& queue, const GpuImage& graph,
    const SparseProduct& product) {
  std::unique_ptr<CusparsePlan> plan(new CusparsePlan(library, product));
  plan->handle_ = HandleOf(library, queue.device());
  if (plan->handle_ == nullptr ||
      !Succeeds(library.SetStream(plan->handle_, queue.stream())) ||
      !plan->Describe(graph, product) || !plan->Call(Step::kMeasure)) {
    return nullptr;
  }
  try {
    // It outlives the call, and may serve any stream.
    const auto bytes = static_cast<int64_t>(plan->workspace_bytes_) + 1;
    const std::shared_ptr<void> memory =
        AllocateFromPool(queue.device(), bytes, queue.stream(), nullptr);
    const auto kept = std::make_shared<Array>(WaitingOnRelease(
        {TensorView(memory.get(), {kDLUInt, 8}, {bytes}).On(queue.device()),
         memory}));
    plan->workspace_ = {kept, memory.get()};
  } catch (const std::bad_alloc&) {
    return nullptr;  // Our own kernel needs less.
  }
  if (!plan->Call(Step::kPreprocess)) return nullptr;
  Check(cudaEventCreateWithFlags(&plan->last_use_, cudaEventDisableTiming),
        "create an event");
  Check(cudaEventRecord(plan->last_use_, queue.stream()), "record an event");
  return plan;
}

bool CusparsePlan::Describe(const GpuImage& graph,
                            const SparseProduct& product) {
  const PerAxis<int64_t>& counts = graph.counts();
  const auto dense = [&](cusparseDnMatDescr_t& matrix, const TensorView& view) {
    return Succeeds(library_.CreateDnMat(
        &matrix, view.shape()[0], product.width(), product.width(), view.data(),
        type_, CUSPARSE_ORDER_ROW));
  };
  return Succeeds(library_.CreateCsr(
             &edges_, counts[Axis::kDst], counts[Axis::kSrc],
             counts[Axis::kEdge], graph.Offsets(Axis::kDst),
             graph.Ids(Axis::kDst, Axis::kSrc), product.edges.data(),
             CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
             type_)) &&
         dense(sources_, product.sources) &&
         dense(destinations_, product.destinations);
}

bool CusparsePlan::Call(Step step) {
  // alpha and beta, on the host and in the type of the arithmetic.
  static constexpr float kFloats[] = {1, 0};
  static constexpr double kDoubles[] = {1, 0};
  const auto scalar = [&](int i) -> const void* {
    if (type_ == CUDA_R_64F) return &kDoubles[i];
    return &kFloats[i];
  };
  constexpr auto kAsIs = CUSPARSE_OPERATION_NON_TRANSPOSE;
  const auto call = [&](auto sum, auto dot, auto last) {
    if (is_dot_) {
      return dot(handle_, kAsIs, CUSPARSE_OPERATION_TRANSPOSE, scalar(0),
                 destinations_, sources_, scalar(1), edges_, type_,
                 CUSPARSE_SDDMM_ALG_DEFAULT, last);
    }
    // Of the CSR algorithms, only this one is documented as deterministic.
    return sum(handle_, kAsIs, kAsIs, scalar(0), edges_, sources_, scalar(1),
               destinations_, type_, CUSPARSE_SPMM_CSR_ALG3, last);
  };
  if (step == Step::kMeasure) {
    return Succeeds(call(library_.SpMM_bufferSize, library_.SDDMM_bufferSize,
                         &workspace_bytes_));
  }
  return Succeeds(step == Step::kPreprocess
                      ? call(library_.SpMM_preprocess,
                             library_.SDDMM_preprocess, workspace_.get())
                      : call(library_.SpMM, library_.SDDMM, workspace_.get()));
}

bool CusparsePlan::Run(const Queue& queue, const SparseProduct& product) {
  // A capture cannot wait for an event from outside it.
  const bool orders = !queue.IsCapturing();
  if (orders) {
    Check(cudaStreamWaitEvent(queue.stream(), last_use_, 0),
          "order two streams");
  }
  // cuSPARSE does not promise that beta = 0 ignores a NaN in fresh memory.
  queue.Zero(is_dot_ ? product.edges : product.destinations);
  const bool ran =
      Succeeds(library_.SetStream(handle_, queue.stream())) &&
      Succeeds(library_.SpMatSetValues(edges_, product.edges.data())) &&
      Succeeds(library_.DnMatSetValues(sources_, product.sources.data())) &&
      Succeeds(library_.DnMatSetValues(destinations_,
                                       product.destinations.data())) &&
      Call(Step::kMultiply);
  if (orders)
    Check(cudaEventRecord(last_use_, queue.stream()), "record an event");
  return ran;
}

}  // namespace edgefold::internal::cuda
