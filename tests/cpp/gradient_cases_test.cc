// Gradients that differences cannot check, and that libraries often get wrong.

#include <gtest/gtest.h>

#include <cstdint>
#include <stdexcept>
#include <vector>

#include "autograd/eager.h"
#include "kernels/topology/csr.h"
#include "tests/cpp/check.h"

namespace edgefold::test {
namespace {

using eager::Grad;
using eager::Variable;
using enum Reducer;
using enum Target;

Variable Parameter(const Values& values, DType dtype = kFloat64) {
  return Variable::Parameter(ToArray({{std::ssize(values)}, values}, dtype));
}

Values ValuesOf(const Variable& variable) {
  return ToDense(variable.value()).values;
}

std::vector<Variable> GradOfSum(const Variable& output,
                                const std::vector<Variable>& inputs) {
  const Array& value = output.value();
  return Grad(
      output,
      Variable::Constant(ToArray(Full(value.shape(), 1), value.dtype())),
      inputs);
}

// Parallel edges 0 -> 0.
Graph OneRow(int64_t degree) {
  return EdgeList{Ids(degree), Ids(degree), 1, 1}.Build();
}

Values GradientOfMessages(Reducer reducer, const Graph& graph,
                          const Values& messages) {
  const Variable w = Parameter(messages);
  return ValuesOf(
      GradOfSum(eager::CopyReduce(reducer, graph, {kEdge, w}), {w})[0]);
}

TEST(GradientTest, AnEmptyRowPassesNone) {
  const Graph graph = EdgeList{Ids{0}, Ids{1}, 2, 2}.Build();
  const Variable x = Parameter({3, 5});
  for (const Reducer reducer : {kSum, kMean, kMax, kMin, kProd}) {
    const Variable out = eager::CopyReduce(reducer, graph, {kSrc, x});
    EXPECT_EQ(ValuesOf(out), (Values{reducer == kProd ? 1.0 : 0.0, 3}));
    EXPECT_EQ(ValuesOf(Grad(out, Parameter({100, 1}), {x})[0]), (Values{1, 0}));
  }
}

TEST(GradientTest, NoEdgesNoNodesOrNoWidth) {
  for (const Shape& shape :
       {Shape{1, 2}, Shape{0, 4}, Shape{3, 0}, Shape{3, 2, 0}}) {
    const Ids ends(shape.back() == 0 ? 2 : 0);
    const Graph graph = EdgeList{ends, ends, shape[0], shape[0]}.Build();
    const Variable x = Variable::Parameter(ToArray(Full(shape, 1)));
    for (const Reducer reducer : {kSum, kMean, kMax, kMin, kProd, kNone}) {
      const Variable out = eager::CopyReduce(reducer, graph, {kSrc, x});
      EXPECT_TRUE(Bounds(Full(shape, 0), kFloat64)
                      .Hold(GradOfSum(out, {x})[0].value()));
    }
  }
}

TEST(GradientTest, TiesGoToTheLowestSourceAndThenEdge) {
  const Graph mixed = EdgeList{Ids{2, 1, 1}, Ids{0, 0, 0}, 3, 1}.Build();
  constexpr int64_t kHub = 2 * internal::kSegmentEdges + 1;
  Values first_only(kHub);
  first_only[0] = 1;
  ForEachVariant([&] {
    for (const Reducer reducer : {kMax, kMin}) {
      EXPECT_EQ(GradientOfMessages(reducer, OneRow(2), {2, 2}), (Values{1, 0}));
      EXPECT_EQ(GradientOfMessages(reducer, mixed, {0, 0, 0}),
                (Values{0, 1, 0}));
      EXPECT_EQ(GradientOfMessages(reducer, OneRow(kHub), Values(kHub)),
                first_only);
    }
  });
}

TEST(GradientTest, ProdWithZeros) {
  EXPECT_EQ(GradientOfMessages(kProd, OneRow(3), {2, 0, 3}), (Values{0, 6, 0}));
  EXPECT_EQ(GradientOfMessages(kProd, OneRow(3), {2, 0, 0}), (Values{0, 0, 0}));
  const Variable w = Parameter({2, 0, 0});
  const Variable out = eager::CopyReduce(kProd, OneRow(3), {kEdge, w});
  EXPECT_EQ(ValuesOf(GradOfSum(GradOfSum(out, {w})[0], {w})[0]),
            (Values{0, 2, 2}));
}

TEST(GradientTest, AZeroDivisorAtANodeWithNoEdges) {
  const Graph graph = EdgeList{Ids{0}, Ids{0}, 2, 2}.Build();
  const Variable x = Parameter({6, 1});
  const Variable y = Parameter({2, 0});
  for (const Reducer reducer : {kSum, kMean, kMax, kMin, kProd, kNone}) {
    for (const Target divisor : {kSrc, kDst}) {
      const auto gradients =
          GradOfSum(eager::BinaryReduce(reducer, Op::kDiv, graph, {kSrc, x},
                                        {divisor, y}),
                    {x, y});
      EXPECT_EQ(ValuesOf(gradients[0]), (Values{0.5, 0}));
      EXPECT_EQ(ValuesOf(gradients[1]), (Values{-1.5, 0}));
    }
  }
}

TEST(GradientTest, BothOperandsStretch) {
  const Variable x = Variable::Parameter(ToArray(Full({1, 2, 1}, 1)));
  const Variable w = Variable::Parameter(ToArray(Full({1, 1, 3}, 1)));
  const Variable out =
      eager::BinaryReduce(kSum, Op::kMul, OneRow(1), {kSrc, x}, {kEdge, w});
  EXPECT_EQ(out.value().shape(), (Shape{1, 2, 3}));
  const auto gradients = GradOfSum(out, {x, w});
  EXPECT_EQ(ValuesOf(gradients[0]), Values(2, 3));
  EXPECT_EQ(ValuesOf(gradients[1]), Values(3, 2));
}

TEST(GradientTest, EachHasItsInputsType) {
  const Variable x = Parameter({2}, kBFloat16);
  const Variable w = Parameter({3}, kFloat32);
  const Variable out =
      eager::BinaryReduce(kSum, Op::kMul, OneRow(1), {kSrc, x}, {kEdge, w});
  const auto gradients = GradOfSum(out, {x, w});
  EXPECT_TRUE(Bounds(Full({1}, 6), kFloat32).Hold(out.value()));
  EXPECT_TRUE(Bounds(Full({1}, 3), kBFloat16).Hold(gradients[0].value()));
  EXPECT_TRUE(Bounds(Full({1}, 2), kFloat32).Hold(gradients[1].value()));
}

TEST(GradientTest, TransposedInputAndStrideZeroCotangent) {
  const Graph graph = EdgeList{Ids{0, 1, 1}, Ids{1, 1, 0}, 2, 2}.Build();
  const Array columns = ToArray({{6}, {1, 4, 2, -5, 3, 6}});
  const Array one = ToArray(Full({1}, 1));
  const Variable strided = Variable::Parameter(
      {internal::Reinterpreted(columns, kFloat64, {2, 3}, {1, 2}), nullptr});
  const Variable ones = Variable::Constant(
      {internal::Reinterpreted(one, kFloat64, {2, 3}, {0, 0}), nullptr});
  const Variable dense =
      Variable::Parameter(ToArray({{2, 3}, {1, 2, 3, 4, -5, 6}}));
  for (const Reducer reducer : {kSum, kMean, kMax, kMin, kProd}) {
    const auto run = [&](const Variable& x) {
      return eager::BinaryReduce(reducer, Op::kMul, graph, {kSrc, x},
                                 {kDst, x});
    };
    EXPECT_EQ(ValuesOf(Grad(run(strided), ones, {strided})[0]),
              ValuesOf(GradOfSum(run(dense), {dense})[0]));
  }
}

TEST(GradientTest, HessianOfASquaredSum) {
  const Variable w = Parameter({1, 2});
  const Variable sum = eager::CopyReduce(kSum, OneRow(2), {kEdge, w});
  const Variable loss =
      eager::BinaryReduce(kSum, Op::kMul, OneRow(1), {kSrc, sum}, {kDst, sum});
  const Variable gradient = GradOfSum(loss, {w})[0];
  EXPECT_EQ(ValuesOf(gradient), (Values{6, 6}));
  for (const Values& row : {Values{1, 0}, Values{0, 1}}) {
    EXPECT_EQ(ValuesOf(Grad(gradient, Parameter(row), {w})[0]), (Values{2, 2}));
  }
}

TEST(GradientTest, SameBitsForAnyThreadCount) {
  Random random;
  // With few sources, the reversed graph has hubs too.
  const EdgeList edges = RandomEdges(random, 5, RandomIds(random, 8, 6000));
  const Graph graph = edges.Build();
  const auto parameter = [&](const Shape& shape) {
    return Variable::Parameter(ToArray(RandomFine(random, shape), kFloat32));
  };
  const Variable x = parameter({edges.num_src, 33});
  const Variable w = parameter({graph.num_edges()});
  for (const Reducer reducer : {kSum, kMean, kMax, kNone}) {
    const auto gradients = [&](int threads) {
      return GradOfSum(eager::BinaryReduce(reducer, Op::kMul, graph, {kSrc, x},
                                           {kEdge, w}, {}, Context(threads)),
                       {x, w});
    };
    const auto expected = gradients(1);
    for (int threads = 2; threads <= 8; ++threads) {
      const auto actual = gradients(threads);
      EXPECT_TRUE(SameBits(actual[0].value(), expected[0].value())) << threads;
      EXPECT_TRUE(SameBits(actual[1].value(), expected[1].value())) << threads;
    }
  }
}

TEST(GradientTest, UnusedInputsGetZerosAndBadArgumentsThrow) {
  const Variable w = Parameter({1, 2});
  const Variable out = eager::CopyReduce(kSum, OneRow(2), {kEdge, w});
  EXPECT_EQ(ValuesOf(GradOfSum(out, {Parameter({7})})[0]), Values{0});
  EXPECT_THROW(GradOfSum(out, {Variable::Constant(w.value())}),
               std::invalid_argument);
  EXPECT_THROW(Grad(out, w, {w}), std::invalid_argument);
  EXPECT_THROW(w.WithTangent(out), std::invalid_argument);
}

}  // namespace
}  // namespace edgefold::test
