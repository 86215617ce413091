// Graphs with a mask, against the reference on the graph without its padding.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "kernels/errors.h"
#include "tests/cpp/check.h"

namespace edgefold::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// Puts a row of `fill` before each row, so that the even edges are padding.
template <class T>
std::vector<T> Interleaved(const std::vector<T>& values, int64_t rows, T fill) {
  const int64_t width = std::ssize(values) / rows;
  std::vector<T> padded;
  for (auto row = values.begin(); row != values.end(); row += width) {
    padded.insert(padded.end(), width, fill);
    padded.insert(padded.end(), row, row + width);
  }
  return padded;
}

Dense Interleaved(Dense dense, double fill) {
  dense.values = Interleaved(dense.values, dense.shape[0], fill);
  dense.shape[0] *= 2;
  return dense;
}

Ids Interleaved(const Ids& ids, int64_t fill) {
  return Interleaved(ids, std::ssize(ids), fill);
}

Array Uploaded(const TensorView& view) { return CopyTo(view, TestDevice()); }

Graph BuildPadded(const EdgeList& edges) {
  const int64_t count = 2 * std::ssize(edges.src);
  const Array mask = Array::Empty({count}, DTypeOf<bool>::kValue);
  for (int64_t i = 0; i < count; ++i) mask.data<bool>()[i] = i % 2 == 1;
  return Graph::FromMaskedEdges(
      Uploaded(Interleaved(edges.src, int64_t{1} << 40)),
      Uploaded(Interleaved(edges.dst, 0)), Uploaded(mask), edges.num_src,
      edges.num_dst);
}

void ExpectPaddingChangesNothing(Problem problem, const Graph& padded) {
  Expected expected = Reference(problem);
  for (size_t i = 0; i < problem.inputs.size(); ++i) {
    if (problem.kernel.targets[i] != Target::kEdge) continue;
    if (problem.maps[i].empty()) {
      problem.inputs[i] = Interleaved(problem.inputs[i], std::nan(""));
    } else {
      problem.maps[i] = Interleaved(problem.maps[i], -9);
    }
  }
  if (problem.OutTarget() == Target::kEdge && problem.out_map.empty()) {
    expected.slack = Interleaved(expected.slack, expected.result.shape[0], 0.0);
    expected.result = Interleaved(expected.result, 0);
  } else if (problem.OutTarget() == Target::kEdge) {
    problem.out_map = Interleaved(problem.out_map, 1);
  }
  EXPECT_TRUE(Bounds(expected, kFloat32)
                  .Hold(problem.Run(padded, problem.Arrays(kFloat32))))
      << problem.Name();
}

Ids IdsOf(const Array& array) {
  const Array host = CopyTo(array, Device());
  return {host.data<int64_t>(), host.data<int64_t>() + host.size()};
}

void ExpectEdges(const Graph& graph, const Ids& src, const Ids& dst) {
  EXPECT_EQ(IdsOf(graph.Edges().first), src);
  EXPECT_EQ(IdsOf(graph.Edges().second), dst);
}

TEST(PaddingTest, EveryKernelIgnoresIt) {
  Random random;
  const EdgeList edges = RandomEdges(random, 5, {3, 0, 6, 1});
  const Graph padded = BuildPadded(edges);
  for (const Kernel& kernel : AllKernels()) {
    for (const int mapped : {0, kMapLhs | kMapRhs, kMapAll}) {
      ExpectPaddingChangesNothing(
          RandomProblem(random, kernel, edges, {{4}, {4}}, mapped), padded);
    }
  }
}

TEST(PaddingTest, DerivedGraphsKeepIt) {
  const Graph graph = BuildPadded({{1, 0, 2}, {2, 2, 0}, 3, 3});
  const Ids src = {-1, 1, -1, 0, -1, 2};
  const Ids dst = {-1, 2, -1, 2, -1, 0};
  EXPECT_EQ(graph.num_nodes(), 3);
  EXPECT_EQ(graph.num_edges(), 6);
  EXPECT_EQ(IdsOf(graph.InDegrees()), Ids({1, 0, 2}));
  EXPECT_EQ(IdsOf(graph.OutDegrees()), Ids({1, 1, 1}));
  ExpectEdges(graph, src, dst);
  ExpectEdges(graph.To(Device()).To(TestDevice()), src, dst);
  ExpectEdges(graph.Reverse().Reverse(), src, dst);
  ExpectEdges(graph.Reverse().AddSelfLoops(), {-1, 2, -1, 2, -1, 0, 0, 1, 2},
              {-1, 1, -1, 0, -1, 2, 0, 1, 2});
  const auto [sorted, old_ids] = graph.SortEdges();
  ExpectEdges(sorted, {2, 0, 1, -1, -1, -1}, {0, 2, 2, -1, -1, -1});
  EXPECT_EQ(IdsOf(old_ids), Ids({5, 3, 1, 0, 2, 4}));
}

TEST(PaddingTest, AnEdgeIndexMayHaveAMask) {
  const std::array ids = {1, 0, 2, 2, 2, 0};
  const Array edge_index = Uploaded(TensorView(ids.data(), {2, 3}));
  ExpectEdges(Graph::FromEdgeIndex(edge_index, 3, 3), {1, 0, 2}, {2, 2, 0});
  ExpectEdges(Graph::FromEdgeIndex(edge_index, 2, 3,
                                   Uploaded(std::array{true, true, false})),
              {1, 0, -1}, {2, 2, -1});
}

TEST(PaddingTest, RefusesMistakes) {
  const auto says = [](const char* words) {
    return ThrowsMessage<std::invalid_argument>(HasSubstr(words));
  };
  const Array ids = Uploaded(Ids{5, 0, 7});
  const auto build = [&](const TensorView& mask) {
    return Graph::FromMaskedEdges(ids, ids, Uploaded(mask), 2, 3);
  };
  EXPECT_THAT([&] { build(Ids(3, 1)); },
              ThrowsMessage<TypeError>(HasSubstr("mask must hold booleans")));
  EXPECT_THAT([&] { build(std::array{true}); }, says("must have shape (3,)"));
  const std::array one_bad = {false, true, true};
  EXPECT_THAT([&] { build(one_bad); }, says("src[2] must be"));
  EXPECT_THAT([&] { Graph::FromEdgeIndex(ids, 9, 9); }, says("(2, edges)"));
  const Graph bipartite = build(std::array{false, true, false});
  EXPECT_THAT([&] { bipartite.num_nodes(); }, says("no num_nodes"));
  EXPECT_THAT([&] { bipartite.AddSelfLoops(); }, says("self-loops"));
}

}  // namespace
}  // namespace edgefold::test
