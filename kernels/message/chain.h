// A Chain is the pattern for which every device has tuned loops: a few arrays,
// combined from left to right, and then reduced. The plan looks for chains in
// an expression (match_chain.h). For example, u_mul_e_sum is
//
//   inputs = {x on kSrc, w on kEdge}, ops = {kMul, kMul}, outputs = {on kDst}
//
// If node 2 has the edges 0, from node 1, and 1, from node 0, then x = {1, 2}
// and w = {10, 20} give out[2] = x[1] * w[0] + x[0] * w[1] = 40.

#ifndef EDGEFOLD_KERNELS_MESSAGE_CHAIN_H_
#define EDGEFOLD_KERNELS_MESSAGE_CHAIN_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/message/array_spec.h"
#include "kernels/ops.h"

namespace edgefold::internal {

// A winner is the edge that gave an output element of a max or min. It is
// stored as int32: its index in its destination's row or, on a GPU, its id.
enum class Winners : uint8_t {
  kNone,
  kRecord,  // They are a second output.
  kFollow,  // They are the last input: only winning messages count.
};

// Binary-reduce, copy-reduce and their gradients have this form:
//
//   message(e)   = inputs[0][e] ops[1] inputs[1][e] ops[2] inputs[2][e] ...
//   output[row]  = the reduction of message(e) over the edges e of that row
//
// where x[e] is the row of x that edge e has on x's axis. Every array has rows,
// and no term is empty. Feature axes broadcast from the right, and the message
// is summed over any axis on which the output has size 1. That makes dot a
// kMul, and lets the gradient of a broadcast operand be computed with no array
// of messages.
struct Chain {
  static constexpr int kMostTerms = 6;

  std::vector<ArraySpec> inputs;
  std::vector<ArraySpec> outputs;
  // One op for each term, that is, each input but the winners. The first is
  // kMul. kAdd and kSub occur only as the second of two, and kDot never occurs.
  std::vector<Op> ops;
  // kSum, kMax, kMin or kProd. An output on the edge axis has kSum.
  Reducer reducer = Reducer::kSum;
  double factor = 1;     // Multiplies every message.
  bool average = false;  // Divide each message by its destination's degree.
  // Treat 0 * inf as 0, as inf may be a product of messages that overflowed.
  bool zero_absorbs = false;
  Winners winners = Winners::kNone;

  const ArraySpec& out() const { return outputs.front(); }
};

// Reorders the terms g * x / y / y, the gradient of a divisor y, into x / y / y
// * g. The first order would overflow or underflow in cases where the
// frameworks' own gradient does not. Each Term must have an `op`.
template <class Term>
void DivideBeforeScaling(std::vector<Term>& terms) {
  if (terms.size() > 3 && terms[1].op == Op::kMul && terms[2].op == Op::kDiv) {
    std::rotate(terms.begin(), terms.begin() + 1, terms.begin() + 4);
  }
}

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_CHAIN_H_
