// Every entry of the op table against the reference, on a small graph.

#include <gtest/gtest.h>

#include <cstdint>
#include <limits>
#include <vector>

#include "kernels/topology/indices.h"
#include "tests/cpp/check.h"

namespace edgefold::test {
namespace {

class OpTableTest : public testing::TestWithParam<Kernel> {
 protected:
  void TearDown() override { internal::store_all_ids_wide_for_test = false; }

  Problem Make(const Features& features, int mapped = 0) {
    return RandomProblem(random_, GetParam(), edges_, features, mapped);
  }

  void Check(const Features& features, int mapped = 0) {
    if (!features.Suit(GetParam())) return;
    ExpectMatchesReference(Make(features, mapped));
  }

  Random random_;
  // Empty rows first, last and between; the longest must have parallel edges.
  EdgeList edges_ = RandomEdges(random_, 6, {0, 1, 9, 0, 2, 4, 3, 0});
};

TEST_P(OpTableTest, WidthsAroundVectorsAndTiles) {
  for (const int64_t width :
       {1,  2,  3,  4,  5,  7,   8,   9,   15,  16,  17,  31, 32,
        33, 47, 63, 64, 65, 127, 128, 129, 255, 256, 257, 300}) {
    Check({{width}, {width}});
  }
}

TEST_P(OpTableTest, Broadcasting) {
  const std::vector<Features> cases = {
      // One scalar for a row.
      {{}, {}},
      {{}, {3, 7}},
      {{1}, {33}},
      {{}, {129}},
      // One scalar for a head.
      {{4, 1}, {4, 8}},
      {{3, 1}, {3, 17}},
      {{2, 1}, {2, 64}},
      {{9, 1}, {9, 2}},
      // Shared by the heads, outer products and interleaved axes.
      {{1, 19}, {3, 19}},
      {{5, 1}, {1, 9}},
      {{2, 1, 5}, {1, 3, 5}},
      {{2, 3, 4}, {1, 3, 1}},
      {{2, 1, 3, 1}, {1, 2, 3, 1}}};
  for (const auto& [lhs, rhs] : cases) {
    Check({lhs, rhs});
    Check({rhs, lhs});
  }
}

TEST_P(OpTableTest, Maps) {
  for (int mapped = 1; mapped <= kMapAll; ++mapped) Check({{19}, {19}}, mapped);
  Check({{3, 5}, {3, 1}}, kMapAll);
}

TEST_P(OpTableTest, WideIds) {
  internal::store_all_ids_wide_for_test = true;
  for (const int mapped : {0, kMapAll}) {
    Check({{1}, {1}}, mapped);
    Check({{19}, {19}}, mapped);
    Check({{3, 5}, {3, 1}}, mapped);
  }
}

// Edge data is then read with no lookup.
TEST_P(OpTableTest, SortedEdges) {
  edges_ = {{0, 2, 2, 1, 0, 1, 3}, {0, 0, 0, 2, 3, 3, 3}, 4, 5};
  Check({{1}, {1}});
  Check({{19}, {19}});
  Check({{19}, {}});
}

TEST_P(OpTableTest, NothingToReduce) {
  Check({{0}, {0}});
  Check({{2, 0}, {2, 0}});
  for (const int64_t nodes : {0, 3}) {
    edges_ = {{}, {}, nodes, nodes};
    Check({{4}, {4}});
  }
}

TEST_P(OpTableTest, NanAndInfinitiesPropagate) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (const double special :
       {std::numeric_limits<double>::quiet_NaN(), kInfinity, -kInfinity}) {
    Problem problem = Make({{19}, {19}});
    Values& values = problem.inputs[0].values;
    for (const int64_t i : RandomIds(random_, 12, std::ssize(values))) {
      values[i] = special;
    }
    ExpectMatchesReference(problem);
  }
}

INSTANTIATE_TEST_SUITE_P(All, OpTableTest, testing::ValuesIn(AllKernels()),
                         KernelName);

}  // namespace
}  // namespace edgefold::test
