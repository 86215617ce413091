// Algebra that moves work off the edges, since a graph has fewer nodes than
// edges. With u and v the rows of an edge's ends, and e its own:
//
//   concat(v, u) @ w         ->  (v @ w1) + (u @ w2), each once for a node
//   (e @ w1) @ w2            ->  e @ (w1 @ w2), if w1 widens e
//   sum of a * (e @ w)       ->  (sum of a * e) @ w
//   v . (e @ w)              ->  (w @ v) . e
//   max of u + v             ->  (max of u) + v
//
// A difference is never taken apart, since u @ w - v @ w is far less accurate
// than (u - v) @ w when u and v are close to each other and far from 0.

#ifndef EDGEFOLD_KERNELS_MESSAGE_REWRITE_H_
#define EDGEFOLD_KERNELS_MESSAGE_REWRITE_H_

#include "kernels/message/expression.h"

namespace edgefold::internal {

struct Rewrites {
  // What depends on one end alone is computed for each node, and a matrix that
  // depends on one table alone for each of its rows.
  bool on_nodes = true;
  // A product is split over a concatenation or a sum of node data, and is
  // joined with a product before it that widens the edges' data.
  bool split_products = true;
  // A product that is only summed over the edges is done after the sum.
  bool product_after_sum = true;
  // A product inside a dot product with node data is applied to that data.
  bool product_across_dot = true;
  // A term or factor that depends on the destination alone leaves a reduction.
  bool out_of_reductions = true;
  // An attention or a softmax runs on its own kernel; see
  // attention_expression.h.
  bool attention = true;
};

// A derivative is built from a rewritten expression, so it needs little more.
inline constexpr Rewrites kRewritesOfDerivatives = {.on_nodes = false,
                                                    .split_products = false,
                                                    .product_after_sum = true,
                                                    .product_across_dot = false,
                                                    .out_of_reductions = false,
                                                    .attention = false};

// Returns an expression with the same inputs and, to rounding, the same values
// and derivatives. A literal expression is returned as it is.
Expression Rewrite(const Expression& expression, const Rewrites& rewrites = {});

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_REWRITE_H_
