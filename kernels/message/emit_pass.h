// Turns the part of an expression that one pass computes into instructions.

#ifndef EDGEFOLD_KERNELS_MESSAGE_EMIT_PASS_H_
#define EDGEFOLD_KERNELS_MESSAGE_EMIT_PASS_H_

#include <cstdint>
#include <vector>

#include "kernels/message/expression.h"
#include "kernels/message/pass.h"

namespace edgefold::internal {

// One array that a pass must write.
struct Store {
  int node;
  int array;
  // Whether `node` is a kReduce that this pass performs. If not, the node's
  // value is written for each item.
  bool reduces = false;
  int winners = -1;  // The array for its winners, if they are wanted.
};

// A stretch of the elements of a node, which starts `offset` into each row.
struct NodePart {
  int node;
  int64_t offset = 0;
};

// Finds the part of another node that `node` is, with no elements moved.
NodePart PartOf(const std::vector<Node>& nodes, int node);

// Whether a pass over `items` computes the node from its operands' values for
// the same item. If not, it reads the node, or its operands, from arrays.
bool IsComputedPerItem(const Node& node, Domain items);

// The nodes whose arrays are read for a kGather, a kWon or a kDropout.
std::vector<int> SourcesOf(const std::vector<Node>& nodes, int node);

// The nodes that a pass over `items` needs for `stores`. It goes no further
// than a node that has an entry in `homes`, the array that holds it already.
std::vector<bool> NodesOfPass(const std::vector<Node>& nodes, Domain items,
                              const std::vector<Store>& stores,
                              const std::vector<int>& homes);

// `arrays` are the plan's.
Pass EmitPass(const Expression& expression, Domain items,
              const std::vector<Store>& stores, const std::vector<int>& homes,
              const std::vector<ArraySpec>& arrays);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_EMIT_PASS_H_
