// Softmax and the attentions, with their derivatives, against the CPU's.

#include "autograd/rules/attention.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "kernels/cuda/device/long_rows.h"
#include "tests/cpp/check.h"

namespace edgefold::test {
namespace {

using internal::ArraySpec;
using internal::Axis;
using internal::FunctionPtr;
using internal::Role;
using internal::Score;
using internal::Value;
using internal::cuda::kHubEdges;
using internal::cuda::kShortEdges;

// Its values are Arrays.
class PlainBackend final : public internal::Backend {
 public:
  explicit PlainBackend(const Graph& graph) : graph_(graph) {}

  internal::Values Apply(const FunctionPtr& function,
                         const internal::Values& inputs) override {
    std::vector<TensorView> views;
    for (const Value& input : inputs)
      views.push_back(std::any_cast<Array>(input));
    const std::vector<Array> outputs = function->Forward({}, graph_, views);
    return internal::Values(outputs.begin(), outputs.end());
  }
  Value Add(const Value& /*a*/, const Value& /*b*/) override {
    throw std::logic_error("a first derivative has one term");
  }

 private:
  const Graph& graph_;
};

// The result, each gradient and, if asked, the tangent of the result.
std::vector<Array> Derivatives(const FunctionPtr& plain, const Graph& graph,
                               const std::vector<Array>& inputs,
                               const Array& head, bool pushes) {
  PlainBackend backend(graph);
  const FunctionPtr function = plain->WithResiduals();
  internal::Values primals;
  for (const Array& input : inputs)
    primals.emplace_back(CopyTo(input, graph.device()));
  const internal::Values tangents = primals;
  internal::Values found = {backend.Apply(plain, primals)[0]};
  std::ranges::copy(backend.Apply(function, primals),
                    std::back_inserter(primals));
  std::ranges::copy(
      function->Vjp(backend, primals, {CopyTo(head, graph.device())},
                    std::vector<bool>(inputs.size(), true)),
      std::back_inserter(found));
  if (pushes) found.push_back(function->Jvp(backend, primals, tangents)[0]);
  std::vector<Array> arrays;
  for (const Value& value : found) {
    if (value.has_value()) arrays.push_back(std::any_cast<Array>(value));
  }
  return arrays;
}

void ExpectClose(const Array& actual, const Array& expected, DType dtype) {
  ASSERT_EQ(actual.shape(), expected.shape());
  ASSERT_EQ(actual.dtype(), expected.dtype());
  const Values got = ToDense(actual).values;
  const Values wanted = ToDense(expected).values;
  double scale = 1;
  for (const double value : wanted) {
    if (std::isfinite(value)) scale = std::max(scale, std::abs(value));
  }
  // One rounding of a half type; else many, as the sums' orders differ.
  const double error = dtype == kFloat64   ? 1e-13
                       : dtype == kFloat32 ? 1e-5
                       : dtype == kFloat16 ? 0x1p-10
                                           : 0x1p-7;
  for (size_t i = 0; i < got.size(); ++i) {
    if (std::isnan(wanted[i])) {
      ASSERT_TRUE(std::isnan(got[i])) << "element " << i;
    } else {
      ASSERT_NEAR(got[i], wanted[i], error * scale) << "element " << i;
    }
  }
}

class GpuAttentionTest : public testing::Test {
 protected:
  // `special` replaces some of the values on the edges, and all of one row's.
  void Check(const FunctionPtr& function, std::optional<double> special = {},
             bool pushes = false) {
    SCOPED_TRACE(function->Signature());
    const Graph on_gpu = edges_.Build();
    const Graph on_cpu = on_gpu.To(Device());
    const auto draw = [&](const ArraySpec& spec) -> Array {
      static constexpr int64_t kSeed = -5;
      if (spec.dtype.is_integer()) return {TensorView(&kSeed, {}), nullptr};
      Dense dense = RandomFine(random_, FullShape(on_cpu, spec));
      const int64_t width = Product(spec.features);
      for (int64_t i = 0;
           special && spec.axis == Axis::kEdge && i < std::ssize(dense.values);
           ++i) {
        if (i % 29 == 0 || edges_.dst[i / width] == 2)
          dense.values[i] = *special;
      }
      return ToHostArray(dense, spec.dtype);
    };
    std::vector<Array> inputs;
    for (const ArraySpec& spec : function->inputs())
      inputs.push_back(draw(spec));
    // The gradient of the masked row, or of the masked edges, may be NaN.
    special = spoils_masked_ ? std::optional(std::nan("")) : std::nullopt;
    const ArraySpec& out = function->outputs()[0];
    Array head = draw(out);
    if (spoils_masked_ && out.axis == Axis::kDst) {
      Dense dense = ToDense(head);
      const int64_t width = Product(out.features);
      std::fill_n(dense.values.begin() + 2 * width, width, std::nan(""));
      head = ToHostArray(dense, out.dtype);
    }
    const auto expected = Derivatives(function, on_cpu, inputs, head, pushes);
    const auto actual = Derivatives(function, on_gpu, inputs, head, pushes);
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); ++i) {
      SCOPED_TRACE(i);
      ExpectClose(actual[i], expected[i], head.dtype());
      const auto is_nan = [](double value) { return std::isnan(value); };
      if (spoils_masked_) {
        EXPECT_TRUE(std::ranges::none_of(ToDense(actual[i]).values, is_nan));
      }
    }
    ForEachVariant([&] {
      EXPECT_TRUE(std::ranges::equal(
          actual, Derivatives(function, on_gpu, inputs, head, pushes),
          SameBits));
    });
  }

  static FunctionPtr Attention(Score score, DType dtype, int64_t heads,
                               int64_t keys, int64_t values, bool has_extras) {
    const Shape end = score == Score::kGat ? Shape{heads} : Shape{heads, keys};
    internal::ByRole<std::optional<ArraySpec>> specs;
    const auto add = [&](Role role, const Shape& features, DType type) {
      specs[role] = {"input", Axis::kNone, features, type};
    };
    add(Role::kSource, end, dtype);
    add(Role::kDestination, end, dtype);
    add(Role::kValues, {heads, values}, dtype);
    add(Role::kWeight, end, dtype);
    add(Role::kSeed, {}, kInt64);
    if (has_extras) add(Role::kBias, {heads}, dtype);
    return MakeAttention(
        DescribeAttention(score, specs, 0.125, has_extras ? 0.25 : 0));
  }

  static FunctionPtr Softmax(const Shape& features, DType dtype) {
    return internal::MakeSoftmax({"logits", Axis::kEdge, features, dtype});
  }

  static constexpr Score kScores[] = {Score::kDot, Score::kGat, Score::kGatV2};
  bool spoils_masked_ = false;
  Random random_;
  EdgeList edges_ = RandomEdges(random_, 7, {0, 1, 9, 0, 2, 37, 4, 0});
};

TEST_F(GpuAttentionTest, HeadsAroundPacksAndTeams) {
  const int64_t shapes[][3] = {{1, 1, 1},  {8, 8, 8},  {4, 32, 32}, {3, 5, 47},
                               {3, 47, 5}, {2, 12, 4}, {1, 4, 136}, {2, 264, 8},
                               {35, 4, 4}, {2, 0, 3},  {2, 3, 0},   {0, 4, 4}};
  for (const Score score : kScores) {
    for (const auto& [heads, keys, values] : shapes) {
      for (const DType dtype : kFeatureTypes) {
        for (const bool has_extras : {false, true}) {
          Check(Attention(score, dtype, heads, keys, values, has_extras));
        }
      }
    }
  }
}

TEST_F(GpuAttentionTest, ForwardMode) {
  for (const Score score : kScores) {
    for (const DType dtype : {kFloat32, kFloat64}) {
      Check(Attention(score, dtype, 2, 4, 3, true), {}, /*pushes=*/true);
    }
  }
}

TEST_F(GpuAttentionTest, Softmax) {
  for (const DType dtype : kFeatureTypes) {
    for (const Shape& features : {Shape{}, {3}, {8}, {2, 19}, {0}}) {
      Check(Softmax(features, dtype));
    }
  }
}

TEST_F(GpuAttentionTest, MasksAndSpecialValues) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (const double special : {-kInfinity, kInfinity, std::nan(""), -1000.0}) {
    Check(Softmax({3}, kFloat32), special);
    for (const Score score : kScores)
      Check(Attention(score, kFloat64, 2, 4, 4, true), special);
  }
}

TEST_F(GpuAttentionTest, LongRowsAndHubs) {
  edges_ = RandomEdges(random_, 3,
                       {kShortEdges, 0, kHubEdges + 3, kShortEdges + 1,
                        int64_t{2} * kHubEdges, 5});
  for (const DType dtype : {kFloat32, kFloat16}) {
    Check(Softmax({2}, dtype), -std::numeric_limits<double>::infinity());
    for (const Score score : kScores) {
      Check(Attention(score, dtype, 2, 8, 8, true),
            -std::numeric_limits<double>::infinity());
    }
  }
  // A head of two slots. With few sources, a long sum would round one way only.
  edges_ = RandomEdges(random_, 500, {kHubEdges + 3, kShortEdges + 1});
  Check(Attention(Score::kGatV2, kFloat64, 1, 33, 2, false));
}

TEST_F(GpuAttentionTest, NanDoesNotPassThroughMaskedEdges) {
  edges_ = RandomEdges(random_, 3, {5, 0, kHubEdges + 3, kShortEdges + 1});
  spoils_masked_ = true;
  for (const DType dtype : {kFloat64, kFloat32, kFloat16}) {
    Check(Softmax({4}, dtype), -std::numeric_limits<double>::infinity());
    for (const Score score : kScores) {
      Check(Attention(score, dtype, 2, 8, 8, true),
            -std::numeric_limits<double>::infinity());
    }
  }
}

TEST_F(GpuAttentionTest, NoEdges) {
  edges_ = {{}, {}, 0, 3};
  for (const Score score : kScores)
    Check(Attention(score, kFloat32, 2, 4, 4, true));
}

}  // namespace
}  // namespace edgefold::test
