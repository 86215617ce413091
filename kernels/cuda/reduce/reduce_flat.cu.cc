// copy_u_sum, u_mul_e_sum, copy_u_max and the like, and gradients toward nodes.

#include "kernels/cuda/device/visit_packing.h"
#include "kernels/cuda/reduce/flat_readers.h"
#include "kernels/cuda/reduce/message.h"
#include "kernels/cuda/reduce/reducers.h"

namespace edgefold::internal::cuda {
namespace {

template <class V>
auto RowKernel(FlatKind kind, Reducer reducer) {
  using Adding = Sum<typename V::Real, V::kSize>;
  if (reducer == Reducer::kMax || reducer == Reducer::kMin) {
    using Comparing = Extreme<typename V::Real, V::kSize>;
    if (kind == FlatKind::kScaled)
      return &ReduceMessages<ScaledReader<V, 1>, Comparing>;
    if (kind == FlatKind::kPair)
      return &ReduceMessages<PairReader<V>, Comparing>;
    return &ReduceMessages<ScaledReader<V, 0>, Comparing>;
  }
  switch (kind) {
    case FlatKind::kScaled:
      return &ReduceMessages<ScaledReader<V, 1>, Adding>;
    case FlatKind::kTwiceScaled:
      return &ReduceMessages<ScaledReader<V, 2>, Adding>;
    case FlatKind::kPair:
      return &ReduceMessages<PairReader<V>, Adding>;
    case FlatKind::kWinning:
      return &ReduceMessages<WinningReader<V>, Adding>;
    default:
      return &ReduceMessages<ScaledReader<V, 0>, Adding>;
  }
}

}  // namespace

void ReduceFlat(const Queue& queue, const Rows& rows, Packing packing,
                const FlatMessage& message, const Reduction& reduction) {
  const TeamLayout layout(int64_t{message.heads} * message.head_packs);
  VisitPacking(packing, [&](auto vector) {
    RowKernel<decltype(vector)>(message.kind, reduction.reducer)(
        queue, rows, layout, message, reduction);
  });
}

}  // namespace edgefold::internal::cuda
