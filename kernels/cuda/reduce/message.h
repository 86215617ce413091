// What the kernels are given: how to form a message, and where it goes.

#ifndef EDGEFOLD_KERNELS_CUDA_REDUCE_MESSAGE_H_
#define EDGEFOLD_KERNELS_CUDA_REDUCE_MESSAGE_H_

#include <cstdint>
#include <span>

#include "kernels/cuda/device/operands.h"
#include "kernels/cuda/device/queue.h"
#include "kernels/ops.h"

namespace edgefold::internal::cuda {

// The messages that have kernels of their own. x and y are vectors of the
// packing's type, and scalars have the wide type.
enum class FlatKind : uint8_t {
  kCopy,         // x
  kScaled,       // x * scalars[0]
  kTwiceScaled,  // x * scalars[0] * scalars[1]
  kPair,         // x op y
  kDot,          // x . y for each head, times scalars[0] if there is one
  kWinning,      // x, where y holds this edge's id; otherwise 0
  kGeneral,      // None of those: see GeneralMessage.
};

// A message is flat if its features are `heads` heads of equal width, and each
// operand is either a whole vector or a scalar for each head or row.
struct FlatMessage {
  FlatKind kind = FlatKind::kCopy;
  Op op = Op::kMul;
  Term x;
  Term y;
  Term scalars[2];
  bool per_head[2] = {};  // Otherwise there is one scalar for the whole row.
  int32_t heads = 1;
  int32_t head_packs = 1;
  const int32_t* edge_ids = nullptr;
  bool mostly_loses = false;  // For kWinning: x is seldom worth loading.
};

// Any message at all, interpreted an element at a time.
struct GeneralMessage {
  static constexpr int kMostTerms = 24;

  int count = 0;               // With none, the message is 0.
  Term terms[kMostTerms + 1];  // And then the winners to follow, if any.
  Op ops[kMostTerms] = {};
  bool absorbs[kMostTerms] = {};
  const int32_t* edge_ids = nullptr;  // Set if there are winners.
  // For each term, its offset at each kept index and then at each summed one.
  const int32_t* offsets = nullptr;
  int64_t kept = 1;
  int64_t summed = 1;
};

struct Reduction {
  Reducer reducer;  // kNone writes a row for each edge.
  double factor;
  Sink out;
  Sink winners;  // For each element, the edge that won; or -1.
};

// ReduceFlat can sum every kind but kDot, and takes max and min of kCopy,
// kScaled and kPair. MapFlat writes edges, for those three and kDot.
void ReduceFlat(const Queue& queue, const Rows& rows, Packing packing,
                const FlatMessage& message, const Reduction& reduction);
void MapFlat(const Queue& queue, const Rows& rows, Packing packing,
             const FlatMessage& message, const Reduction& reduction);

// `shapes` has the features of each term, and then of any winners.
void EvaluateGeneral(const Queue& queue, const Rows& rows, DType wide,
                     GeneralMessage message,
                     std::span<const Shape* const> shapes, const Shape& out,
                     const Reduction& reduction);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_REDUCE_MESSAGE_H_
