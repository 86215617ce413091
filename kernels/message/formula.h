#ifndef EDGEFOLD_KERNELS_MESSAGE_FORMULA_H_
#define EDGEFOLD_KERNELS_MESSAGE_FORMULA_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/message/array_spec.h"
#include "kernels/ops.h"

namespace edgefold::internal {

// The winners of a max or min hold, for each output element, the winning edge's
// rank within its destination's row, as int32. On a GPU they hold its id.
enum class Winners : uint8_t {
  kNone,
  kRecord,  // They are a second output.
  kFollow,  // They are the last input: only winning messages count.
};

// What one kernel launch computes. Binary-reduce, copy-reduce and all their
// derivatives have this form:
//
//   message(e)   = inputs[0][e] ops[1] inputs[1][e] ops[2] inputs[2][e] ...
//   output[row]  = the reduction of message(e) over the edges e of that row
//
// where x[e] is the row of x that edge e has on x's axis. Feature axes are
// aligned from the right. Those of size 1 stretch, and the message is summed
// over any axis on which the output has size 1: that is how dot is a kMul, and
// how the gradient of a stretched operand needs no array of messages.
struct Formula {
  std::vector<ArraySpec> inputs;
  std::vector<ArraySpec> outputs;
  // One for each term; the first is kMul. kAdd and kSub occur only as the last
  // of two, and kDot never does.
  std::vector<Op> ops;
  // kSum, kMax, kMin or kProd. An output on the edge axis has kSum.
  Reducer reducer = Reducer::kSum;
  double factor = 1;     // Of every message.
  bool average = false;  // Divide each message by its destination's degree.
  // 0 * inf is 0, where the infinity is a product of messages that overflowed.
  bool zero_absorbs = false;
  Winners winners = Winners::kNone;

  const ArraySpec& out() const { return outputs.front(); }
};

// For a formula's terms, each with its `op`. A divisor's gradient is
// x / y / y * g. With g first, it would leave the range of floats in cases
// where the frameworks' own does not.
template <class Term>
void DivideBeforeScaling(std::vector<Term>& terms) {
  if (terms.size() > 3 && terms[1].op == Op::kMul && terms[2].op == Op::kDiv) {
    std::rotate(terms.begin(), terms.begin() + 1, terms.begin() + 4);
  }
}

// These apply the public rules of broadcasting and type promotion.
Formula BinaryReduceFormula(Reducer reducer, Op op, ArraySpec lhs,
                            ArraySpec rhs);
Formula CopyReduceFormula(Reducer reducer, ArraySpec data);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_FORMULA_H_
