// u_add_v, u_dot_v and the like, and gradients toward edges.

#include "kernels/cuda/device/visit_packing.h"
#include "kernels/cuda/device/walk_edges.h"
#include "kernels/cuda/reduce/flat_readers.h"
#include "kernels/cuda/reduce/message.h"

namespace edgefold::internal::cuda {
namespace {

template <class V>
auto EdgeKernel(FlatKind kind) {
  switch (kind) {
    case FlatKind::kScaled:
      return &MapEdges<ScaledReader<V, 1>>;
    case FlatKind::kPair:
      return &MapEdges<PairReader<V>>;
    case FlatKind::kDot:
      return &MapEdges<DotReader<V>>;
    default:
      return &MapEdges<ScaledReader<V, 0>>;
  }
}

}  // namespace

void MapFlat(const Queue& queue, const Rows& rows, Packing packing,
             const FlatMessage& message, const Reduction& reduction) {
  VisitPacking(packing, [&](auto vector) {
    using V = decltype(vector);
    const TeamLayout layout =
        message.kind == FlatKind::kDot
            ? TeamLayout(message.heads, message.head_packs)
            : TeamLayout(int64_t{message.heads} * message.head_packs);
    EdgeKernel<V>(message.kind)(queue, rows, layout, message, reduction.factor,
                                reduction.out);
  });
}

}  // namespace edgefold::internal::cuda
