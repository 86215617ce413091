#ifndef EDGEFOLD_KERNELS_MESSAGE_MATCH_CHAIN_H_
#define EDGEFOLD_KERNELS_MESSAGE_MATCH_CHAIN_H_

#include <optional>
#include <vector>

#include "kernels/message/chain.h"
#include "kernels/message/expression.h"

namespace edgefold::internal {

struct MatchedChain {
  // Its specs have axes and features, but no types yet.
  Chain chain;
  std::vector<int> sources;  // For each input, the node whose array it reads.
};

// Returns the chain that computes `node`, which is a kReduce or a value on the
// edges, if the tuned loops give the same result and are known to be faster.
std::optional<MatchedChain> MatchChain(const Expression& expression, int node);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_MATCH_CHAIN_H_
