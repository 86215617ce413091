#include "autograd/dense_sum.h"

#include <cstdint>

#include "kernels/element_types.h"
#include "kernels/gpu.h"

namespace edgefold::internal {

Array DenseSum(const Context& context, const Array& a, const Array& b) {
  if (!DeviceOf(a).is_cpu()) return Gpu::Get().Add(context, a, b);
  Array sum = CopyToHost(a, context);
  const bool is_aligned =
      reinterpret_cast<uintptr_t>(b.data()) % b.dtype().size() == 0;
  const Array other =
      b.IsContiguous() && is_aligned ? b : CopyToHost(b, context);
  VisitFeatureType(sum.dtype(), [&]<class T>() {
    for (int64_t i = 0; i < sum.size(); ++i) {
      sum.data<T>()[i] = Convert<T>(Convert<Wide<T>>(sum.data<T>()[i]) +
                                    Convert<Wide<T>>(other.data<T>()[i]));
    }
  });
  return sum;
}

}  // namespace edgefold::internal
