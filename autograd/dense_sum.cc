#include "autograd/dense_sum.h"

#include <cstdint>

#include "kernels/element_types.h"
#include "kernels/strided.h"

namespace edgefold::internal {
namespace {

Array DenseCopy(const Array& array) {
  Array copy = Array::Empty(array.shape(), array.dtype());
  CopyFeatures(Context(1), array, copy);
  return copy;
}

}  // namespace

Array DenseSum(const Array& a, const Array& b) {
  Array sum = DenseCopy(a);
  const Array other = b.IsContiguous() ? b : DenseCopy(b);
  VisitFeatureType(sum.dtype(), [&]<class T>() {
    for (int64_t i = 0; i < sum.size(); ++i) {
      sum.data<T>()[i] = Convert<T>(Convert<Wide<T>>(sum.data<T>()[i]) +
                                    Convert<Wide<T>>(other.data<T>()[i]));
    }
  });
  return sum;
}

}  // namespace edgefold::internal
