// The two parts of attention's unfused form that are not formulas.

#include "kernels/cuda/attention/attention.h"
#include "kernels/cuda/attention/inputs.h"
#include "kernels/cuda/device/copy.h"
#include "kernels/cuda/device/launch.h"
#include "kernels/cuda/device/pack.h"
#include "kernels/message/arithmetic.h"

namespace edgefold::internal::cuda {
namespace {

// Sets each element of a float32 or float64 array to value(its flat index).
template <class Value>
void Fill(const Queue& queue, const TensorView& out, const Value& value) {
  const Array written = queue.Empty(out.shape(), out.dtype());
  const Sink sink{written.data(), 0, ElementOf(out.dtype())};
  ForEach(queue, out.size(), [=] __device__(int64_t i) {
    StoreOne<double>(sink, 0, i, value(i));
  });
  Copy(queue, written, out);
}

}  // namespace

void DropoutFactors(const Queue& queue, double rate, const TensorView& seed,
                    const TensorView& out) {
  if (out.size() == 0) return;
  const DeviceDropout dropout(rate, &seed);
  const int64_t heads = out.size() / out.shape()[0];
  Fill(queue, out, [=] __device__(int64_t i) -> double {
    return dropout.Seeded().Factor<double>(i / heads, i % heads);
  });
}

void LeakySlopes(const Queue& queue, double negative_slope,
                 const TensorView& input, const TensorView& out) {
  const Array dense = Contiguous(queue, input, input.dtype());
  const void* data = dense.data();
  const Element element = ElementOf(dense.dtype());
  Fill(queue, out, [=] __device__(int64_t i) -> double {
    return LeakySlope(LoadElement<double>(data, element, i), negative_slope);
  });
}

}  // namespace edgefold::internal::cuda
