// Builds an Expression with ordinary arithmetic:
//
//   Builder b;
//   Symbol x = b.Input(x_spec), w = b.Input(w_spec);
//   b.Output(out_spec, Reduce(Reducer::kSum, Relu(Gather(x) + w)));
//   Expression expression = b.Finish();
//
// Equal operations become one node. Shapes must fit: script.h checks those of
// what a user writes.

#ifndef EDGEFOLD_KERNELS_MESSAGE_BUILDER_H_
#define EDGEFOLD_KERNELS_MESSAGE_BUILDER_H_

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "kernels/message/expression.h"

namespace edgefold::internal {

class Builder;

// A node of a Builder, or a number that becomes a constant when it meets one.
// A default Symbol is empty, and stands for a derivative that is zero.
class Symbol {
 public:
  Symbol() = default;
  // Implicit, so that numbers can be operands.
  Symbol(double number)  // NOLINT(google-explicit-constructor)
      : id_(kNumber), number_(number) {}
  Symbol(Builder* builder, int id) : builder_(builder), id_(id) {}

  explicit operator bool() const { return id_ != kEmpty; }
  friend bool operator==(const Symbol&, const Symbol&) = default;

  Builder& builder() const { return *builder_; }
  int id() const { return id_; }
  const Node* operator->() const;
  Symbol operand(size_t i) const { return {builder_, (*this)->operands[i]}; }

 private:
  friend Symbol Apply(Elementwise function, std::vector<Symbol> operands);
  static constexpr int kEmpty = -1;
  static constexpr int kNumber = -2;

  Builder* builder_ = nullptr;
  int id_ = kEmpty;
  double number_ = 0;
};

class Builder {
 public:
  explicit Builder(bool is_literal = false) {
    expression_.is_literal = is_literal;
  }
  // Starts with the inputs of `model`, and is literal if that is.
  static Builder WithInputsOf(const Expression& model);

  Symbol Input(const ArraySpec& spec);
  Symbol Constant(double number);
  // Adds `node` as it is, or finds it.
  Symbol Add(Node node);
  // The operation of `node`, which may be another expression's, on `operands`.
  // Its domain follows from theirs.
  Symbol Copy(const Node& node, const std::vector<Symbol>& operands);

  // Copies every node of `expression`, whose inputs this must have.
  std::vector<Symbol> CopyAll(const Expression& expression);

  void Output(ArraySpec spec, Symbol value);
  // Returns the expression, without the nodes that no output depends on.
  Expression Finish();

  const Node& node(int id) const { return nodes_[id]; }

  // While it is set, * and / build absorbing products and quotients.
  bool absorbs = false;

 private:
  Expression expression_;
  std::deque<Node> nodes_;  // Unlike a vector, it never moves a node.
  std::unordered_map<std::string, int> ids_;
};

inline const Node* Symbol::operator->() const { return &builder_->node(id_); }

// The entries of `symbols` that the node's operands number.
std::vector<Symbol> OperandsOf(const Node& node,
                               const std::vector<Symbol>& symbols);

// At least one operand must be a node.
Symbol Apply(Elementwise function, std::vector<Symbol> operands);

// Add(x, y), Relu(x) and so on, for every entry of the table.
#define EDGEFOLD_BUILDER(name, ...)                             \
  template <class... Operands>                                  \
  Symbol name(Symbol x, const Operands&... others) {            \
    return Apply(Elementwise::k##name, {x, Symbol(others)...}); \
  }
namespace symbolic {
EDGEFOLD_ELEMENTWISE(EDGEFOLD_BUILDER)
}  // namespace symbolic
#undef EDGEFOLD_BUILDER

// Either operand of + may be empty.
Symbol operator+(Symbol x, Symbol y);
Symbol operator-(Symbol x, Symbol y);
Symbol operator*(Symbol x, Symbol y);
Symbol operator/(Symbol x, Symbol y);
Symbol operator-(Symbol x);

// Kind describes these.
Symbol Reshape(Symbol x, Shape shape);
Symbol Broadcast(Symbol x, Shape shape);
Symbol ReduceFeatures(Reducer reducer, Symbol x, Shape shape);
Symbol Slice(Symbol x, int64_t axis, int64_t start, int64_t step,
             int64_t count);
Symbol Pad(Symbol x, int64_t axis, int64_t start, int64_t step, int64_t size);
Symbol Join(const std::vector<Symbol>& parts, int64_t axis);
Symbol Transpose(Symbol x);
Symbol Matmul(Symbol a, Symbol b, bool absorbing = false);
Symbol Outer(Symbol a, Symbol b, bool absorbing = false);
Symbol Surrogate(Symbol value, Symbol derivative = {});
Symbol Gather(Symbol x, Symbol map = {});
Symbol Reduce(Reducer reducer, Symbol x, Domain to = kDestinations,
              Domain from = kEdges, Symbol map = {});

// `x`, gathered unless it is on the edges already.
Symbol OnEdges(Symbol x);
// What `x` is a reshape of, or else `x`.
Symbol Unreshaped(Symbol x);
// The transpose of broadcasting from `shape`.
Symbol SumTo(Symbol x, const Shape& shape);
// The number of edges of each row of `domain`.
Symbol Degrees(Builder& builder, Domain domain = kDestinations);
// Dropout's factor, for each edge and element.
Symbol DropoutFactors(Symbol seed, double rate, Shape shape);
// The softmax over each destination's edges. A row that is all -inf gives
// zeros.
Symbol EdgeSoftmax(Symbol scores);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_BUILDER_H_
