#include "kernels/cpu/attention/gatv2_weight.h"

#include <algorithm>
#include <vector>

#include "kernels/cpu/schedule.h"
#include "kernels/layout/element_types.h"

namespace edgefold::internal::cpu {
namespace {

template <class T>
void Apply(const Context& context, const AttentionInputs& inputs,
           const ByRole<std::optional<Array>>& gradients) {
  const std::optional<Array>& weight_gradient = gradients[Role::kWeight];
  const Array& weight = *inputs[Role::kWeight];
  const int64_t width = weight.size();
  // Fixed, so that the order of summation is too.
  const int64_t grain = std::max<int64_t>(EdgesPerTask(width), 64);
  std::vector<double> total(width);
  for (const Role end : {Role::kSource, Role::kDestination}) {
    const std::optional<Array>& sums = gradients[end];
    if (!sums) continue;
    const Array& features = *inputs[end];
    const int64_t rows = features.shape()[0];
    std::vector<Wide<T>> partials((rows + grain - 1) / grain * width);
    context.ParallelRanges(rows, grain, [&](int64_t begin, int64_t stop) {
      Wide<T>* __restrict partial = partials.data() + begin / grain * width;
      const Wide<T>* __restrict scale = weight.data<Wide<T>>();
      for (int64_t row = begin; row < stop; ++row) {
        const T* __restrict x =
            features.data<T>() + row * features.strides()[0];
        Wide<T>* __restrict sum =
            sums->data<Wide<T>>() + row * sums->strides()[0];
        for (int64_t i = 0; i < width; ++i) {
          // A node with no edges has no say, even if its features are not
          // finite.
          const auto feature = Convert<Wide<T>>(x[i]);
          partial[i] += (sum[i] == 0 ? 0 : feature) * sum[i];
          sum[i] *= scale[i];
        }
      }
    });
    for (size_t i = 0; i < partials.size(); ++i)
      total[i % width] += partials[i];
  }
  if (weight_gradient)
    std::ranges::copy(total, weight_gradient->data<Wide<T>>());
}

}  // namespace

void ApplyGatV2Weight(const Context& context, const AttentionInputs& inputs,
                      const ByRole<std::optional<Array>>& gradients) {
  VisitFeatureType(inputs.dtype(),
                   [&]<class T>() { Apply<T>(context, inputs, gradients); });
}

}  // namespace edgefold::internal::cpu
