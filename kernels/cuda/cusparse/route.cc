#include "kernels/cuda/cusparse/route.h"

#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <tuple>
#include <utility>

#include "kernels/cuda/cusparse/plan.h"
#include "kernels/cuda/device/copy.h"
#include "kernels/cuda/device/operands.h"
#include "kernels/runtime/fork_safe_mutex.h"
#include "kernels/runtime/gpu_runtime.h"

namespace edgefold::internal::cuda {
namespace {

// A graph's plans, by op, width and element size; null where cuSPARSE declined.
// None is ever dropped, as a captured CUDA graph may use its workspace.
using Plans =
    std::map<std::tuple<bool, int64_t, int64_t>, std::unique_ptr<CusparsePlan>>;
constexpr size_t kMostPlans = 16;
constexpr int64_t kAlignment = 16;

// No record from a GPU shows cuSPARSE to be right and faster, so it is off.
bool IsAskedFor() {
  const char* setting = std::getenv("EDGEFOLD_CUSPARSE");
  return setting != nullptr && std::string_view(setting) == "1";
}

// The release notes of CUDA 13.0 say that CSR_ALG3 is not deterministic,
// whatever its documentation says. That was fixed in 13.1, with cuSPARSE 12.7.
bool RepeatsSums(const CusparseLibrary& library) {
  int major = 0;
  int minor = 0;
  library.GetProperty(MAJOR_VERSION, &major);
  library.GetProperty(MINOR_VERSION, &minor);
  return std::pair(major, minor) >= std::pair(12, 7);
}

// The same notes tell of wrong sums at "a high number of columns".
bool IsOfUsualSize(const TensorView& dense) {
  constexpr int64_t kWidest = 4096;
  const int64_t width = dense.size() / dense.shape()[0];
  return width > 1 && width <= kWidest && std::in_range<int32_t>(dense.size());
}

// cuSPARSE does not promise right results for parallel edges, and it takes edge
// data in the order of its rows. Its half types would not be rounded once.
bool Suits(const Topology& graph, const Chain& chain) {
  const DType dtype = chain.out().dtype;
  return graph.gpu_image().facts().is_canonical && !graph.reversed() &&
         graph.Count(Axis::kEdge) > 0 && chain.inputs.size() == 2 &&
         chain.ops.back() == Op::kMul && chain.reducer == Reducer::kSum &&
         chain.winners == Winners::kNone && chain.factor == 1 &&
         !chain.average && !chain.zero_absorbs && dtype == Widen(dtype) &&
         chain.inputs[0].dtype == dtype && chain.inputs[1].dtype == dtype;
}

bool RunPlan(const Queue& queue, const GpuImage& graph,
             const SparseProduct& product) {
  const std::scoped_lock lock(ForkSafeMutex<Plans>());
  if (!graph.cusparse_plans())
    graph.cusparse_plans() = std::make_shared<Plans>();
  Plans& plans = *static_cast<Plans*>(graph.cusparse_plans().get());
  const std::tuple key(product.is_dot, product.width(),
                       product.edges.dtype().size());
  if (!plans.contains(key)) {
    if (plans.size() == kMostPlans) return false;
    // Planning allocates, which a capture does not allow.
    plans[key] =
        queue.IsCapturing()
            ? nullptr
            : CusparsePlan::Create(*FindCusparse(), queue, graph, product);
  }
  std::unique_ptr<CusparsePlan>& plan = plans[key];
  const bool ran = plan && plan->Run(queue, product);
  if (ran) ++gpu_routes.cusparse_calls;
  return ran;
}

}  // namespace

bool TryCusparse(const Queue& queue, const Topology& graph, const Chain& chain,
                 std::span<const TensorView> inputs, const TensorView& out) {
  if (queue.is_rehearsal() || !Suits(graph, chain)) return false;
  const size_t first = chain.inputs[0].axis == Axis::kSrc ? 0 : 1;
  const ArraySpec& sources = chain.inputs[first];
  const ArraySpec& other = chain.inputs[1 - first];
  const bool is_dot = chain.out().axis == Axis::kEdge;
  const ArraySpec& edges = is_dot ? chain.out() : other;
  const ArraySpec& destinations = is_dot ? other : chain.out();
  if (sources.axis != Axis::kSrc || edges.axis != Axis::kEdge ||
      destinations.axis != Axis::kDst || NumElements(edges.features) != 1 ||
      sources.features != destinations.features ||
      !IsOfUsualSize(inputs[first]) ||
      !IsOfUsualSize(is_dot ? inputs[1 - first] : out) || !IsAskedFor()) {
    return false;
  }
  const CusparseLibrary* library = FindCusparse();
  if (library == nullptr || !(is_dot || RepeatsSums(*library))) return false;
  graph.gpu_image().NoteUseOn(queue.stream());
  const DType dtype = out.dtype();
  const Array x = Contiguous(queue, inputs[first], dtype, kAlignment);
  const Array y = Contiguous(queue, inputs[1 - first], dtype, kAlignment);
  const Array written = Contiguous(queue, out, dtype, kAlignment);
  if (!RunPlan(queue, graph.gpu_image(),
               {is_dot, is_dot ? written : y, x, is_dot ? y : written})) {
    return false;
  }
  if (written.data() != out.data()) Copy(queue, written, out);
  return true;
}

}  // namespace edgefold::internal::cuda
