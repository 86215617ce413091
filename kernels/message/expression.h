// An Expression says what a fold computes, as a graph of operations on whole
// arrays. Summing relu(x[src] + w[edge]) at each destination is:
//
//   %0 = input 0          src  (64,)
//   %1 = gather %0        edge (64,)
//   %2 = input 1          edge (64,)
//   %3 = Add %1 %2        edge (64,)
//   %4 = Relu %3          edge (64,)
//   %5 = reduce sum %4    dst  (64,)
//
// Nothing here says which values are stored. The plan (plan.h) decides that,
// and here it stores none of those on the edges. Gather and reduce are each
// other's transposes, so the derivative of an Expression is an Expression too.

#ifndef EDGEFOLD_KERNELS_MESSAGE_EXPRESSION_H_
#define EDGEFOLD_KERNELS_MESSAGE_EXPRESSION_H_

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "kernels/message/array_spec.h"
#include "kernels/message/elementwise.h"
#include "kernels/ops.h"

namespace edgefold::internal {

// What the rows of a value belong to, as in ArraySpec. A shared value has no
// rows, and may be an operand in any domain.
struct Domain {
  Axis axis = Axis::kNone;
  int table = -1;

  friend bool operator==(const Domain&, const Domain&) = default;
};
inline constexpr Domain kShared{Axis::kNone};
inline constexpr Domain kSources{Axis::kSrc};
inline constexpr Domain kDestinations{Axis::kDst};
inline constexpr Domain kEdges{Axis::kEdge};

inline Domain DomainOf(const ArraySpec& spec) {
  return {spec.axis, spec.table};
}

// Shapes and axes are those of one row. Only the kinds from kGather on give a
// value in another domain than their operands'.
enum class Kind : uint8_t {
  kInput,        // Input number `axis`.
  kConstant,     // `number`, of shape ().
  kElementwise,  // `function` of operands that broadcast from the right.
  kReshape,
  kBroadcast,
  // The sum or max, by `reducer`, over each axis on which `shape` has size 1.
  kReduceFeatures,
  kSlice,      // Along `axis`, from `start` in steps of `step`.
  kPad,        // The transpose of kSlice: zeros, with the operand in the slice.
  kConcat,     // Along `axis`.
  kTranspose,  // (B, M, N) -> (B, N, M)
  kMatmul,     // (B, M, K), (B, K, N) -> (B, M, N)
  kOuter,      // (B, M, K), (B, M, N) -> (B, K, N): the first is transposed.
  // The value of operand 0, with the derivative of operand 1, if there is one.
  kSurrogate,
  // For each edge, its node's row. With a map as operand 1, the row of a table
  // that the map names for each node or edge.
  kGather,
  // Combines the rows of the domain `from` by `reducer`, into the rows that a
  // kGather would read them from, or into one shared value.
  kReduce,
  kWinners,  // Of the max or min that is its operand; see Winners in chain.h.
  kWon,      // 1 where an edge is the winner that its operand names, else 0.
  // For each edge, the product of the other rows of operand 0 that reach its
  // destination, differentiated along each further operand.
  kOtherProducts,
  kDropout,  // 0 or 1 / (1 - `number`), as its operand, a seed, decides.
};

struct Node {
  Kind kind;
  Domain domain = kShared;
  Shape shape = {};
  std::vector<int> operands = {};  // Earlier nodes.
  Elementwise function = Elementwise::kAdd;
  Reducer reducer = Reducer::kSum;
  Domain from = kShared;
  bool absorbing = false;  // For kMatmul and kOuter, as in elementwise.h.
  int64_t axis = 0;
  int64_t start = 0;
  int64_t step = 0;
  double number = 0;

  int64_t size() const { return NumElements(shape); }
  bool Is(Elementwise wanted) const {
    return kind == Kind::kElementwise && function == wanted;
  }
  bool IsProduct() const {
    return kind == Kind::kElementwise && internal::IsProduct(function);
  }
  // Whether it reads a node's row for each edge, with no map.
  bool IsPlainGather() const {
    return kind == Kind::kGather && operands.size() == 1;
  }
};

struct Expression {
  std::vector<ArraySpec> inputs;
  std::vector<Node> nodes;
  // Each output has its node's shape. The node is in its domain, or is shared.
  std::vector<ArraySpec> outputs;
  std::vector<int> output_nodes;
  // Set for the ops whose arithmetic is promised as written, such as
  // binary_reduce. Neither they nor their derivatives are rewritten.
  bool is_literal = false;

  // The type of all its arithmetic: float32 or float64.
  DType wide_type() const;
};

// As Python spells it.
const char* NameOf(Reducer reducer);

// The operation of a node and its operands, such as "Add %1 %2". Exported
// programs store this text, and parse_expression.h reads it back.
std::string ToText(const Node& node);

// Which nodes the `roots` depend on. With `by_value`, it skips what only gives
// a kSurrogate its derivative.
std::vector<bool> LiveNodes(const std::vector<Node>& nodes,
                            const std::vector<int>& roots, bool by_value);

void DropUnusedNodes(Expression& expression);

// Removes those of the first `count` inputs that nothing reads. Returns the old
// numbers of the inputs that are left.
std::vector<int> DropUnusedInputs(Expression& expression, size_t count);

// The node whose elements `node` has, past any kReshape and kSurrogate.
int BaseOf(const std::vector<Node>& nodes, int node);

// Whether the node counts each row's edges.
bool IsDegrees(const std::vector<Node>& nodes, int node);

// A sum of features that is far narrower than what it sums, such as a head's
// score, costs less to keep for each edge than to compute again. So does what
// follows from it elementwise, which saves more work but may be more arrays.
// This gives both choices, the second first, as a flag for each node.
std::array<std::vector<bool>, 2> WaysToKeep(const std::vector<Node>& nodes);
inline constexpr int64_t kMostKeptScalars = 32;

// The number of scalars for each edge that the `kept` nodes have.
int64_t ScalarsOnEdges(const std::vector<Node>& nodes,
                       const std::vector<int>& kept);

// The elements before, along and after one axis of a shape.
struct AxisSplit {
  int64_t outer;
  int64_t size;
  int64_t inner;
};
AxisSplit SplitAt(const Shape& shape, int64_t axis);

// `shape` with leading axes of size 1, up to `ndim` axes.
Shape WithRank(Shape shape, size_t ndim);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_EXPRESSION_H_
