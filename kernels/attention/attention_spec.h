// Describes a fused attention. Each edge gets a score, a softmax over each
// destination's edges turns the scores into weights, and the destination sums
// its sources' values by weight. If a destination has two edges, with scores
// {0, ln 3} and values {4, 8}, the weights are {1/4, 3/4} and its output is 7.

#ifndef EDGEFOLD_KERNELS_ATTENTION_ATTENTION_SPEC_H_
#define EDGEFOLD_KERNELS_ATTENTION_ATTENTION_SPEC_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/message/array_spec.h"

namespace edgefold::internal {

// The score of the edge u -> d, for each head.
enum class Score : uint8_t {
  kDot,    // constant * source[u] . destination[d]
  kGat,    // leaky_relu(source[u] + destination[d]), with the slope `constant`
  kGatV2,  // weight . leaky_relu(source[u] + destination[d]), likewise
};

// The part that an input plays in an attention.
enum class Role : uint8_t {
  kSource,
  kDestination,
  kValues,
  kWeight,
  kBias,
  kSeed
};

template <class T>
struct ByRole {
  T& operator[](Role role) { return values[static_cast<size_t>(role)]; }
  const T& operator[](Role role) const {
    return values[static_cast<size_t>(role)];
  }
  std::array<T, 6> values{};
};

// The bias is added to the scores, and dropout is applied to the weights.
struct AttentionSpec {
  Score score;
  double constant;
  double dropout;
  std::vector<Role> roles;  // The role of each input, in ascending order.
  std::vector<ArraySpec> inputs;
  std::vector<ArraySpec> outputs;  // In the order of AttentionOutputs.

  const ArraySpec& out() const { return outputs.front(); }
  int64_t heads() const { return out().features[0]; }
  int64_t value_width() const { return out().features[1]; }
  // The width of one head of the source and the destination; 1 for kGat.
  int64_t key_width() const {
    return score == Score::kGat ? 1 : inputs[0].features[1];
  }
};

// The arrays that the forward pass writes. All but `out` are residuals: only
// the backward pass reads them, so they are null unless it will run.
struct AttentionOutputs {
  const TensorView* out;
  // For each destination and head, the largest score and the sum of
  // exp(score - largest). A single log-sum-exp would lose the sum beside a
  // large score, such as a mask of -1e9.
  const TensorView* maxima;
  const TensorView* sums;
  // For half types only, `out` in float32. The backward pass subtracts it from
  // other values, which would magnify the rounding error of a half type.
  const TensorView* unrounded;

  const TensorView& precise_out() const {
    return *(unrounded != nullptr ? unrounded : out);
  }
};

// What the backward pass reads, beside the inputs.
struct AttentionResults {
  const TensorView& out;  // In float32 or float64.
  const TensorView& maxima;
  const TensorView& sums;
  const TensorView& gradient;  // Of `out`.
};

// Both throw if dropout cannot take the argument.
void CheckDropout(double rate);
void CheckSeed(const ArraySpec& seed);

// Checks a call's shapes and settings. It reads only the names, features and
// types of `inputs`, and ignores a seed if there is no dropout. `constant`
// defaults to 1 / sqrt(the key width).
AttentionSpec DescribeAttention(Score score,
                                ByRole<std::optional<ArraySpec>> inputs,
                                std::optional<double> constant, double dropout);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_ATTENTION_ATTENTION_SPEC_H_
