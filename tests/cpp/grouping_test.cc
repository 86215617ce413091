#include "kernels/topology/grouping.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "kernels/graph.h"
#include "tests/cpp/dense.h"
#include "tests/cpp/platform.h"

namespace edgefold::test {
namespace {

using internal::IndexArray;
using internal::kMostRowsGroupedDirectly;

constexpr int64_t kValueBound = 1000;

IndexArray Stored(const Ids& ids, int64_t bound) {
  return internal::Tabulate(Context(1), std::ssize(ids), bound,
                            [&](int64_t i) { return ids[i]; });
}

void ExpectSortsStably(const Ids& rows, int64_t num_rows, int threads) {
  SCOPED_TRACE(testing::Message()
               << num_rows << " rows, " << threads << " threads");
  const auto count = std::ssize(rows);
  Random random;
  const Ids values = RandomIds(random, count, kValueBound);
  Ids order;
  for (int64_t i = 0; i < count; ++i) {
    if (rows[i] >= 0) order.push_back(i);
  }
  std::ranges::stable_sort(order, {}, [&](int64_t i) { return rows[i]; });

  Ids offsets(num_rows + 1, -1);
  IndexArray grouped_values(count, kValueBound);
  IndexArray edges(count, count);
  internal::GroupByRow(Context(threads),
                       {Stored(rows, num_rows).view(),
                        Stored(values, kValueBound).view(), count, num_rows},
                       {offsets.data(), grouped_values, edges});
  int64_t position = 0;
  for (int64_t row = 0; row <= num_rows; ++row) {
    ASSERT_EQ(offsets[row], position) << "row " << row;
    for (; position < std::ssize(order) && rows[order[position]] == row;
         ++position) {
      ASSERT_EQ(edges[position], order[position]);
      ASSERT_EQ(grouped_values[position], values[order[position]]);
    }
  }
}

// With a hub, the first and last rows, and edges in no row.
Ids AwkwardRows(int64_t num_rows) {
  Random random;
  Ids rows = RandomIds(random, 4 * internal::kIdsPerTask, num_rows);
  const Ids special = {-1, 0, num_rows - 1, num_rows / 3, num_rows / 3};
  for (size_t i = 0; i < rows.size(); i += 7)
    rows[i] = special[i % special.size()];
  return rows;
}

// The parameter says whether ids are stored in 64 bits.
class GroupingTest : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override { internal::store_all_ids_wide_for_test = GetParam(); }
  void TearDown() override { internal::store_all_ids_wide_for_test = false; }
};

TEST_P(GroupingTest, IsAStableSortOnEitherSideOfTheThreshold) {
  constexpr int64_t kMost = kMostRowsGroupedDirectly;
  for (const int64_t num_rows : {int64_t{5}, kMost, kMost + 1, 2 * kMost}) {
    for (const int threads : {1, 3}) {
      ExpectSortsStably(AwkwardRows(num_rows), num_rows, threads);
    }
  }
}

TEST_P(GroupingTest, IsAStableSortWhenFewRowsHaveAllTheEdges) {
  for (const int threads : {1, 3}) {
    ExpectSortsStably(AwkwardRows(100), 2 * kMostRowsGroupedDirectly, threads);
  }
}

TEST_P(GroupingTest, TakesNoEdgesOrNoneInARow) {
  ExpectSortsStably({}, kMostRowsGroupedDirectly + 1, 2);
  ExpectSortsStably({-1, -1}, kMostRowsGroupedDirectly + 1, 2);
}

TEST_P(GroupingTest, KeepsBandsWithinSixteenBits) {
  constexpr int64_t kRows = (1 << 25) + 3;
  ExpectSortsStably(AwkwardRows(kRows), kRows, 2);
}

INSTANTIATE_TEST_SUITE_P(WideIds, GroupingTest, testing::Bool());

// Each length of row takes another network, or a radix or a comparison sort.
TEST(Grouping, RowsAreSortedBySourceAndThenByEdge) {
  Random random;
  Ids dst;
  for (int64_t row = 0; row < 70; ++row)
    dst.insert(dst.end(), row, row * 37 % 70);
  std::ranges::shuffle(dst, random);
  for (const int64_t sources : {5, 1 << 25, (1 << 25) + 1}) {
    Ids src = RandomIds(random, std::ssize(dst), sources);
    for (size_t i = 0; i < src.size(); i += 9) src[i] = sources - 1;
    Ids expected(dst.size());
    std::iota(expected.begin(), expected.end(), 0);
    std::ranges::stable_sort(
        expected, {}, [&](int64_t i) { return std::pair(dst[i], src[i]); });
    ForEachVariant([&] {
      const Array order =
          Graph::FromEdges(src, dst, sources, 70).SortEdges().second;
      EXPECT_EQ(
          Ids(order.data<int64_t>(), order.data<int64_t>() + order.size()),
          expected);
    });
  }
}

}  // namespace
}  // namespace edgefold::test
