// float16 and bfloat16, against Eigen's conversions.

#include <gtest/gtest.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "kernels/topology/csr.h"
#include "tests/cpp/check.h"

namespace edgefold::test {
namespace {

using enum Reducer;
using enum Target;

constexpr int64_t kPatterns = 1 << 16;

// Every bit pattern; the last row wraps round to the first patterns.
Array AllPatterns(DType dtype, int64_t width) {
  Array array = Array::Empty({(kPatterns + width - 1) / width, width}, dtype);
  std::iota(array.data<uint16_t>(), array.data<uint16_t>() + array.size(),
            uint16_t{0});
  return OnTestDevice(array);
}

// The edges i -> i.
Graph Loops(int64_t nodes) {
  Ids ids(nodes);
  std::iota(ids.begin(), ids.end(), 0);
  return EdgeList{ids, ids, nodes, nodes}.Build();
}

class HalfTest : public testing::TestWithParam<DType> {
 protected:
  // `fraction` of the step from each value to the next one away from zero.
  static Dense Steps(const Dense& values, double fraction) {
    const int mantissa_bits = GetParam() == kFloat16 ? 10 : 7;
    Dense steps = values;
    for (double& value : steps.values) {
      if (!std::isnormal(value)) continue;
      value = std::copysign(std::ldexp(1, std::ilogb(value) - mantissa_bits),
                            value) *
              fraction;
    }
    return Rounded(steps, GetParam());
  }

  // Sums `terms`, each a source's row, with `gap` edges of zeros after each.
  // Every partial sum must be exact in float32, unless it is the only one.
  static void ExpectRoundedOnce(const std::vector<Dense>& terms, int64_t gap) {
    const int64_t width = std::ssize(terms[0].values);
    EdgeList edges{{}, {}, 2 * std::ssize(terms), 1};
    Dense data{{edges.num_src, width}, {}};
    Dense sum = Full({1, width}, 0);
    for (int64_t i = 0; i < std::ssize(terms); ++i) {
      const Values& term = terms[i].values;
      data.values.insert(data.values.end(), term.begin(), term.end());
      data.values.insert(data.values.end(), width, 0);
      edges.src.push_back(2 * i);
      edges.src.insert(edges.src.end(), gap, 2 * i + 1);
      for (int64_t k = 0; k < width; ++k) sum.values[k] += term[k];
    }
    edges.dst.resize(edges.src.size());
    const Graph graph = edges.Build();
    const Array array = ToArray(data, GetParam());
    const Bounds bounds(sum, GetParam());
    ForEachVariant([&] {
      EXPECT_TRUE(bounds.Hold(CopyReduce(kSum, graph, {kSrc, array})));
    });
  }

  static void ExpectNearestEven(const Dense& values, int64_t gap) {
    // Ties; that above the largest finite value overflows.
    ExpectRoundedOnce({values, Steps(values, 0.5)}, gap);
    ExpectRoundedOnce({values, Steps(values, -0.5)}, gap);
    // Rounding after each term would lose all of these.
    const Dense quarter = Steps(values, 0.25);
    ExpectRoundedOnce({values, quarter}, gap);
    ExpectRoundedOnce({values, quarter, quarter, quarter}, gap);
    // Just above a tie, which a second rounding would turn into one.
    ExpectRoundedOnce({values, Steps(values, 0.5), Steps(values, 1.0 / 1024)},
                      gap);
    ExpectRoundedOnce({values, values}, gap);
  }
};

TEST_P(HalfTest, EveryPatternSurvivesACopy) {
  for (const int64_t width : {1, 7, 64, 257}) {
    const Array data = AllPatterns(GetParam(), width);
    const Graph graph = Loops(data.shape()[0]);
    const Dense values = ToDense(data);
    const Bounds bounds(values, GetParam());
    ForEachVariant([&] {
      for (const Reducer reducer : {kSum, kMean, kMax, kMin, kProd, kNone}) {
        EXPECT_TRUE(bounds.Hold(CopyReduce(reducer, graph, {kSrc, data})))
            << Kernel{reducer, std::nullopt, {kSrc}} << " at width " << width;
      }
      // Equal values have equal bits, but for the two zeros.
      const Array copy =
          CopyTo(CopyReduce(kNone, graph, {kSrc, data}), Device());
      EXPECT_EQ(copy.data<uint16_t>()[0x0000], 0x0000);
      EXPECT_EQ(copy.data<uint16_t>()[0x8000], 0x8000);
    });
  }
}

TEST_P(HalfTest, SumsRoundOnceToNearestEven) {
  ExpectNearestEven(ToDense(AllPatterns(GetParam(), kPatterns)), 0);
}

// Each term is in a segment of its own.
TEST_P(HalfTest, HubSumsRoundOnceToNearestEven) {
  const Values all = ToDense(AllPatterns(GetParam(), kPatterns)).values;
  Values some;
  for (size_t i = 0; i < all.size(); i += 251) some.push_back(all[i]);
  // Each infinity, the largest finite value before it and the NaN after it.
  for (size_t i = 0; i < all.size(); ++i) {
    if (std::isinf(all[i])) {
      some.insert(some.end(), {all[i - 1], all[i], all[i + 1]});
    }
  }
  ExpectNearestEven({{1, std::ssize(some)}, some}, internal::kSegmentEdges);
}

TEST_P(HalfTest, SumsOfUnrelatedPatterns) {
  const Dense values = ToDense(AllPatterns(GetParam(), kPatterns));
  Dense others = values;
  for (int64_t i = 0; i < kPatterns; ++i) {
    others.values[i] = values.values[i * 12345 % kPatterns];
  }
  ExpectRoundedOnce({values, others}, 0);
}

// The sum is above the largest float16, and long past where adding stalls.
TEST_P(HalfTest, MeanDividesBeforeRounding) {
  const Graph graph = EdgeList{Ids(4096), Ids(4096), 1, 1}.Build();
  const Array ones = ToArray(Full({1, 19}, 1), GetParam());
  const Array large = ToArray(Full({1, 19}, 1024), GetParam());
  ForEachVariant([&] {
    EXPECT_EQ(ToDense(CopyReduce(kSum, graph, {kSrc, ones})).values,
              Values(19, 4096));
    EXPECT_TRUE(SameBits(CopyReduce(kMean, graph, {kSrc, large}), large));
  });
}

INSTANTIATE_TEST_SUITE_P(Both, HalfTest, testing::Values(kFloat16, kBFloat16),
                         [](const testing::TestParamInfo<DType>& type) {
                           return type.param.name();
                         });

}  // namespace
}  // namespace edgefold::test
