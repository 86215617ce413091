// Fold's values against plain loops, and its derivatives against differences.

#include "kernels/fold.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "autograd/eager_fold.h"
#include "tests/cpp/check.h"

namespace edgefold::test {
namespace {

using eager::Variable;
using testing::DoubleNear;
using testing::HasSubstr;
using testing::NanSensitiveDoubleNear;
using testing::Pointwise;
using testing::ThrowsMessage;

constexpr int64_t kSources = 9;
constexpr int64_t kTypes = 3;

// Calls visit(edge, its source, its destination).
void ForEachEdge(const EdgeList& edges,
                 const std::function<void(int64_t, int64_t, int64_t)>& visit) {
  for (int64_t e = 0; e < std::ssize(edges.src); ++e)
    visit(e, edges.src[e], edges.dst[e]);
}

TEST(Fold, GatedMessageWithSeveralReducers) {
  Random random;
  const EdgeList edges = RandomEdges(random, kSources, {3, 0, 2500, 1});
  constexpr int64_t kWidth = 19;
  const Dense k = RandomFine(random, {edges.num_dst, kWidth});
  const Dense v = RandomFine(random, {kSources, kWidth});
  Values sums(k.values.size());
  Values maxima(k.values.size());
  std::vector<bool> is_reached(edges.num_dst);
  ForEachEdge(edges, [&](int64_t /*edge*/, int64_t u, int64_t d) {
    for (int64_t i = 0, at = d * kWidth; i < kWidth; ++i, ++at) {
      const double x = v.values[u * kWidth + i];
      const double message = x / (1 + std::exp(-k.values[at] - x));
      sums[at] += message;
      maxima[at] = is_reached[d] ? std::max(maxima[at], message) : message;
    }
    is_reached[d] = true;
  });
  const Array keys = ToArray(k);
  const Array values = ToArray(v);
  const Message message = (Dst(keys) + Src(values)).Sigmoid() * Src(values);
  ForEachVariant([&] {
    const auto out = Fold(edges.Build(),
                          {{Reducer::kSum, message}, {Reducer::kMax, message}});
    EXPECT_THAT(ToDense(out[0]).values, Pointwise(DoubleNear(1e-10), sums));
    EXPECT_THAT(ToDense(out[1]).values, Pointwise(DoubleNear(1e-14), maxima));
  });
}

TEST(Fold, MatrixForEachType) {
  Random random;
  const EdgeList edges = RandomEdges(random, kSources, {30, 0, 7, 1});
  constexpr int64_t kIn = 5;
  constexpr int64_t kOut = 70;
  const Dense x = RandomCoarse(random, {kSources, kIn});
  const Dense w = RandomCoarse(random, {kTypes, kIn, kOut});
  const Ids types = RandomIds(random, std::ssize(edges.src), kTypes);
  Dense expected = Full({edges.num_dst, kOut}, 0);
  ForEachEdge(edges, [&](int64_t e, int64_t u, int64_t d) {
    for (int64_t i = 0; i < kIn * kOut; ++i)
      expected.values[d * kOut + i % kOut] +=
          x.values[u * kIn + i / kOut] * w.values[types[e] * kIn * kOut + i];
  });
  for (const DType dtype : kFeatureTypes) {
    const Array rows = ToArray(x, dtype);
    const Array matrices = ToArray(w, dtype);
    ForEachVariant([&] {
      EXPECT_TRUE(Bounds(expected, dtype)
                      .Hold(Fold(Reducer::kSum, edges.Build(),
                                 Src(rows).Matmul(Edge(matrices, types)))));
    });
  }
}

TEST(Fold, Attention) {
  const Graph graph = EdgeList{{0, 1}, {0, 0}, 2, 1}.Build();
  const Array q = ToArray({{1, 1, 1}, {1}});
  const Array k = ToArray({{2, 1, 1}, {0, std::log(3.0)}});
  const Array v = ToArray({{2, 1, 1}, {4, 8}});
  const Message weight = (Dst(q) * Src(k)).Reshape({1, 1}).EdgeSoftmax();
  const Message as_dot = (Dst(q) * Src(k)).Sum(-1, true).EdgeSoftmax();
  for (const Message& each : {weight, as_dot})
    EXPECT_NEAR(ToDense(Fold(Reducer::kSum, graph, each * Src(v))).values[0], 7,
                1e-14);
}

TEST(Fold, SineAndCosineOfLargeAngles) {
  const Values angles = {0,     1e-300, -0.5,  std::numbers::pi, 1e5,
                         -3e15, 1e22,   1e150, INFINITY};
  const Graph graph =
      EdgeList{Ids(angles.size()), Ids(angles.size()), 1, 1}.Build();
  const Array x = ToArray({{std::ssize(angles)}, angles});
  Values sines;
  Values cosines;
  for (const double angle : angles) {
    sines.push_back(std::sin(angle));
    cosines.push_back(std::cos(angle));
  }
  ForEachVariant([&] {
    const auto out = Fold(graph, {{Reducer::kNone, Edge(x).Sin()},
                                  {Reducer::kNone, Edge(x).Cos()}});
    EXPECT_THAT(ToDense(out[0]).values,
                Pointwise(NanSensitiveDoubleNear(1e-15), sines));
    EXPECT_THAT(ToDense(out[1]).values,
                Pointwise(NanSensitiveDoubleNear(1e-15), cosines));
  });
}

// The operands that every layer below may read.
struct Reads {
  Message u;  // (2, 9), as is v.
  Message v;
  Message e;      // (3,)
  Message w;      // (3, 18), and shared.
  Message typed;  // (9, 9), from a table.
};

struct Layer {
  std::string name;
  FoldReducer reducer;
  std::function<Message(const Reads&)> message;
};

Message Embedded(const Reads& in) { return in.e.Matmul(in.w).Reshape({2, 9}); }

std::vector<Layer> Layers() {
  return {
      {"Attention", Reducer::kSum,
       [](const Reads& in) {
         return (in.u * in.v).Sum(-1, true).EdgeSoftmax().Dropout(0.3, 7) *
                in.u;
       }},
      {"AttentionWithEdges", Reducer::kSum,
       [](const Reads& in) {
         return (in.v * (in.u + Embedded(in))).Sum(-1, true).EdgeSoftmax() *
                (in.u + Embedded(in));
       }},
      {"Relational", Reducer::kMean,
       [](const Reads& in) { return in.u.Matmul(in.typed); }},
      {"Perceptron", Reducer::kMax,
       [](const Reads& in) {
         return ((in.u - in.v).Gelu().Matmul(in.typed) + Embedded(in)).Silu();
       }},
      {"Spread", FoldReducer::StandardDeviation(),
       [](const Reads& in) {
         return (in.u * Embedded(in)).Softmax(0).Softplus();
       }},
      {"Pieces", Reducer::kNone,
       [](const Reads& in) {
         return Concat({in.u.Slice(1, 7, 3, -2).Sin(),
                        in.e.Reshape({1, 3}) * in.v.Mean(1, true)},
                       0)
             .Sum(0);
       }},
      {"Choice", Reducer::kProd,
       [](const Reads& in) {
         return Where(in.u > 0, in.u.Log() + in.v.Elu(), Embedded(in).Tanh());
       }},
  };
}

class FoldDerivatives : public testing::TestWithParam<Layer> {
 protected:
  using Point = std::vector<Dense>;

  FoldDerivatives()
      : edges_(RandomEdges(random_, kSources, {4, 0, 6, 1, 3})),
        graph_(edges_.Build()),
        types_(RandomIds(random_, graph_.num_edges(), kTypes)) {}

  Point RandomPoint() {
    return {RandomFine(random_, {kSources, 2, 9}),
            RandomFine(random_, {edges_.num_dst, 2, 9}),
            RandomFine(random_, {graph_.num_edges(), 3}),
            RandomFine(random_, {3, 18}), RandomFine(random_, {kTypes, 9, 9})};
  }

  static std::vector<Variable> Parameters(Point point, const Point& direction,
                                          double step) {
    std::vector<Variable> parameters;
    for (size_t i = 0; i < point.size(); ++i) {
      for (size_t k = 0; k < point[i].values.size(); ++k)
        point[i].values[k] += step * direction[i].values[k];
      parameters.push_back(Variable::Parameter(ToArray(point[i])));
    }
    return parameters;
  }

  Variable Apply(const std::vector<Variable>& x) const {
    const Reads in{eager::Src(x[0]), eager::Dst(x[1]), eager::Edge(x[2]),
                   eager::Shared(x[3]), eager::Edge(x[4], types_)};
    return eager::Fold(GetParam().reducer, graph_, GetParam().message(in));
  }

  static double Dot(const Variable& x, const Dense& y) {
    return std::inner_product(y.values.begin(), y.values.end(),
                              ToDense(x.value()).values.begin(), 0.0);
  }

  Random random_;
  EdgeList edges_;
  Graph graph_;
  Ids types_;
};

TEST_P(FoldDerivatives, MatchCentralDifferences) {
  constexpr double kStep = 1e-6;
  const Point point = RandomPoint();
  const Point direction = RandomPoint();
  const Dense cotangent = RandomFine(
      random_, Apply(Parameters(point, direction, 0)).value().shape());
  const Dense probe = RandomFine(random_, point[0].shape);
  const auto first_gradient = [&](const std::vector<Variable>& x) {
    return eager::Grad(Apply(x), Variable::Constant(ToArray(cotangent)), x)[0];
  };
  const auto along_direction = [&](const std::vector<Variable>& gradients) {
    double sum = 0;
    for (size_t i = 0; i < gradients.size(); ++i)
      sum += Dot(gradients[i], direction[i]);
    return sum;
  };
  const auto above = Parameters(point, direction, kStep);
  const auto below = Parameters(point, direction, -kStep);
  const double slope =
      (Dot(Apply(above), cotangent) - Dot(Apply(below), cotangent)) /
      (2 * kStep);
  const double curvature =
      (Dot(first_gradient(above), probe) - Dot(first_gradient(below), probe)) /
      (2 * kStep);
  ASSERT_GT(std::abs(slope), 1e-2);
  ASSERT_GT(std::abs(curvature), 1e-2);

  ForEachVariant([&] {
    std::vector<Variable> x = Parameters(point, direction, 0);
    EXPECT_NEAR(along_direction(eager::Grad(
                    Apply(x), Variable::Constant(ToArray(cotangent)), x)),
                slope, 1e-6 * std::abs(slope));
    EXPECT_NEAR(along_direction(eager::Grad(
                    first_gradient(x), Variable::Constant(ToArray(probe)), x)),
                curvature, 1e-6 * std::abs(curvature));
    for (size_t i = 0; i < x.size(); ++i)
      x[i] = x[i].WithTangent(Variable::Constant(ToArray(direction[i])));
    EXPECT_NEAR(Dot(Apply(x).tangent().value_or(x[0]), cotangent), slope,
                1e-6 * std::abs(slope));
  });
}

INSTANTIATE_TEST_SUITE_P(Layers, FoldDerivatives, testing::ValuesIn(Layers()),
                         [](const testing::TestParamInfo<Layer>& info) {
                           return info.param.name;
                         });

TEST(Fold, ErrorsNameTheCause) {
  const Graph graph = EdgeList{{0, 1}, {0, 0}, 2, 1}.Build();
  const Array x = ToArray(Full({2, 3}, 1));
  const Array y = ToArray(Full({2, 4}, 1));
  const auto says = [](const char* text) {
    return ThrowsMessage<std::invalid_argument>(HasSubstr(text));
  };
  EXPECT_THAT([&] { return Src(x) + Edge(y); }, says("(3,) and (4,)"));
  EXPECT_THAT([&] { return Fold(Reducer::kSum, graph, Dst(x)); },
              says("must have 1 rows"));
  EXPECT_THAT([&] { return Fold(Reducer::kSum, graph, Edge(x, Ids{0, 2})); },
              says("map[1]"));
  EXPECT_THAT([&] { return Fold(Reducer::kSum, graph, Shared(x)); },
              says("must read Src"));
  Message chain = Src(x);
  for (int i = 0; i < 50'000; ++i) chain = chain.Sin();
  EXPECT_THAT([&] { return Fold(Reducer::kSum, graph, chain); },
              says("at most 1,000"));
}

}  // namespace
}  // namespace edgefold::test
