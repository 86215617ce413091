#include "kernels/attention/dropout.h"
#include "kernels/cpu/attention/attention.h"
#include "kernels/cpu/contiguous.h"
#include "kernels/cpu/schedule.h"
#include "kernels/message/arithmetic.h"

namespace edgefold::internal::cpu {
namespace {

// Calls write(edge, that edge's row of `out`, its width).
template <class Write>
void ForEachEdge(const Context& context, const TensorView& out,
                 const Write& write) {
  if (out.size() == 0) return;
  const Array written = WritableAs(out, out.dtype());
  const int64_t width = out.size() / out.shape()[0];
  context.ParallelRanges(
      out.shape()[0], EdgesPerTask(width), [&](int64_t begin, int64_t end) {
        for (int64_t edge = begin; edge < end; ++edge) {
          const int64_t first = edge * written.strides()[0];
          if (out.dtype() == kFloat64) {
            write(edge, written.data<double>() + first, width);
          } else {
            write(edge, written.data<float>() + first, width);
          }
        }
      });
  FinishOutput(context, written, out);
}

}  // namespace

void DropoutFactors(const Context& context, double rate, const TensorView& seed,
                    const TensorView& out) {
  const Dropout dropout(rate, seed);
  ForEachEdge(context, out, [&](int64_t edge, auto* factors, int64_t heads) {
    dropout.WriteFactors(edge, heads, factors);
  });
}

void LeakySlopes(const Context& context, double negative_slope,
                 const TensorView& input, const TensorView& out) {
  const Array readable = ReadableAs(context, input, out.dtype());
  ForEachEdge(
      context, out, [&]<class T>(int64_t edge, T* slopes, int64_t width) {
        const T* values = readable.data<T>() + edge * readable.strides()[0];
        for (int64_t i = 0; i < width; ++i) {
          slopes[i] = LeakySlope(values[i], static_cast<T>(negative_slope));
        }
      });
}

}  // namespace edgefold::internal::cpu
