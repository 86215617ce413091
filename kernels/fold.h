// Any message, fused. A Message is a value on every edge, not yet computed,
// that acts as one edge's array. A gated network is:
//
//   Message gate = (Dst(k) + Src(q)).Sigmoid();
//   Array out = Fold(Reducer::kSum, graph, gate * Src(v));
//
// docs/messages.md defines the operations. One whose operands do not fit throws
// std::invalid_argument where it is written. A Message only views its arrays,
// which must stay alive until it has been folded.

#ifndef EDGEFOLD_KERNELS_FOLD_H_
#define EDGEFOLD_KERNELS_FOLD_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/graph.h"
#include "kernels/ops.h"
#include "kernels/tensor.h"

namespace edgefold {

namespace internal {
struct MessageNode;
}  // namespace internal

class Message {
 public:
  // Implicit, so that a number can be an operand.
  Message(double number);  // NOLINT(google-explicit-constructor)
  // For the library's own use.
  explicit Message(std::shared_ptr<const internal::MessageNode> node)
      : node_(std::move(node)) {}
  const std::shared_ptr<const internal::MessageNode>& node() const {
    return node_;
  }

  // That of one edge's value. Axes count from there, or from the end if
  // negative.
  const Shape& shape() const;

  Message Abs() const;
  Message Exp() const;
  Message Log() const;
  Message Sqrt() const;
  Message Pow(double exponent) const;
  Message Sin() const;
  Message Cos() const;
  Message Tanh() const;
  Message Sigmoid() const;
  Message Relu() const;
  Message Silu() const;
  Message Softplus() const;
  Message Gelu() const;
  Message Elu(double alpha = 1) const;
  Message LeakyRelu(double negative_slope = 0.01) const;
  Message Clip(std::optional<double> min, std::optional<double> max) const;
  Message Maximum(const Message& other) const;
  Message Minimum(const Message& other) const;
  Message StopGradient() const;

  // With no axis, these two reduce every axis.
  Message Sum(std::optional<int64_t> axis = std::nullopt,
              bool keepdims = false) const;
  Message Mean(std::optional<int64_t> axis = std::nullopt,
               bool keepdims = false) const;
  Message Softmax(int64_t axis = -1) const;
  // One size may be -1.
  Message Reshape(const Shape& shape) const;
  // `count` elements of an axis, from `start` on.
  Message Slice(int64_t axis, int64_t start, int64_t count,
                int64_t step = 1) const;
  // `matrix` has shape (F, G), and this Message's last axis is F.
  Message Matmul(const Message& matrix) const;

  Message EdgeSoftmax() const;
  Message Dropout(double rate, uint64_t seed) const;

 private:
  std::shared_ptr<const internal::MessageNode> node_;
};

// With a `map`, `x` may have any number of rows, and node or edge i reads
// map[i].
Message Src(const TensorView& x,
            const std::optional<TensorView>& map = std::nullopt);
Message Dst(const TensorView& x,
            const std::optional<TensorView>& map = std::nullopt);
Message Edge(const TensorView& x,
             const std::optional<TensorView>& map = std::nullopt);
// An operand that every edge shares, such as a matrix of weights.
Message Shared(const TensorView& x);

Message operator-(const Message& x);
Message operator+(const Message& x, const Message& y);
Message operator-(const Message& x, const Message& y);
Message operator*(const Message& x, const Message& y);
Message operator/(const Message& x, const Message& y);

// These give masks, for Where or as factors of 0 and 1.
Message operator==(const Message& x, const Message& y);
Message operator!=(const Message& x, const Message& y);
Message operator<(const Message& x, const Message& y);
Message operator<=(const Message& x, const Message& y);
Message operator>(const Message& x, const Message& y);
Message operator>=(const Message& x, const Message& y);
Message operator&(const Message& x, const Message& y);
Message operator|(const Message& x, const Message& y);
Message operator~(const Message& mask);

Message Where(const Message& mask, const Message& chosen,
              const Message& otherwise);
Message Concat(const std::vector<Message>& parts, int64_t axis = -1);

// A Reducer, or one of the two that only a fold has.
class FoldReducer {
 public:
  FoldReducer(Reducer reducer);  // NOLINT(google-explicit-constructor)
  // Both are of the population.
  static FoldReducer Variance() { return FoldReducer("var"); }
  static FoldReducer StandardDeviation() { return FoldReducer("std"); }

  // As Python spells it.
  const char* name() const { return name_; }

 private:
  explicit FoldReducer(const char* name) : name_(name) {}

  const char* name_;
};

struct Reduction {
  FoldReducer reducer;
  Message message;
};

// Reduces the message at each destination.
Array Fold(FoldReducer reducer, const Graph& graph, const Message& message,
           const Context& context = {});
// Several results at once, which share their passes over the edges.
std::vector<Array> Fold(const Graph& graph,
                        const std::vector<Reduction>& reductions,
                        const Context& context = {});

}  // namespace edgefold

#endif  // EDGEFOLD_KERNELS_FOLD_H_
