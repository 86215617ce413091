// Folds that the eager autograd records. With Variables q, k and v of shape
// (nodes, heads, width), this is attention, which Grad can differentiate:
//
//   Message score = (Dst(q) * Src(k)).Sum(-1, /*keepdims=*/true);
//   Variable out = eager::Fold(Reducer::kSum, graph, score.EdgeSoftmax() *
//   Src(v));

#ifndef EDGEFOLD_AUTOGRAD_EAGER_FOLD_H_
#define EDGEFOLD_AUTOGRAD_EAGER_FOLD_H_

#include <optional>
#include <vector>

#include "autograd/eager.h"
#include "kernels/fold.h"

namespace edgefold::eager {

// As in kernels/fold.h. These Messages keep their Variables alive. Maps, and
// any array that is read as a plain view, are constants, which Fold copies.
Message Src(const Variable& x,
            const std::optional<TensorView>& map = std::nullopt);
Message Dst(const Variable& x,
            const std::optional<TensorView>& map = std::nullopt);
Message Edge(const Variable& x,
             const std::optional<TensorView>& map = std::nullopt);
Message Shared(const Variable& x);
Variable Fold(FoldReducer reducer, const Graph& graph, const Message& message,
              const Context& context = {});
std::vector<Variable> Fold(const Graph& graph,
                           const std::vector<Reduction>& reductions,
                           const Context& context = {});

}  // namespace edgefold::eager

#endif  // EDGEFOLD_AUTOGRAD_EAGER_FOLD_H_
