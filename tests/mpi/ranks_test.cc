// The C++ API across ranks. Every rank runs every test.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "autograd/mpi/eager.h"
#include "autograd/mpi/gradient_reducer.h"
#include "kernels/mpi/collectives.h"
#include "kernels/mpi/partition.h"
#include "kernels/mpi/transfers.h"

namespace edgefold {
namespace {

using eager::Variable;
using testing::Each;
using testing::ElementsAre;

template <class T>
TensorView Writable(std::vector<T>& values) {
  return {values.data(), {std::ssize(values)}};
}

template <class T>
std::vector<T> Values(const TensorView& view) {
  return {view.data<T>(), view.data<T>() + view.size()};
}

class Ranks : public testing::Test {
 protected:
  const mpi::Communicator world_ = mpi::Communicator::World();
  const int rank_ = world_.rank();
  const int size_ = world_.size();
};

TEST_F(Ranks, AreAsManyAsWereLaunched) {
  const char* launched = std::getenv("OMPI_COMM_WORLD_SIZE");
  EXPECT_EQ(std::to_string(size_), launched == nullptr ? "1" : launched);
}

TEST_F(Ranks, ReduceInPlaceAndInChunks) {
  internal::SetChunkLimitForTest(8);
  std::vector<int32_t> values(17, rank_ + 1);
  mpi::Allreduce(world_, Reducer::kSum, values, Writable(values));
  internal::SetChunkLimitForTest(1 << 30);
  EXPECT_THAT(values, Each(size_ * (size_ + 1) / 2));
}

TEST_F(Ranks, ReduceMoreThanFitsInThePipeline) {
  std::vector<double> values(400'001);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<double>(i + rank_);
  }
  mpi::Allreduce(world_, Reducer::kMax, values, Writable(values));
  for (size_t i = 0; i < values.size(); ++i) {
    ASSERT_EQ(values[i], i + size_ - 1);
  }
}

TEST_F(Ranks, BroadcastIntoAStridedView) {
  std::vector<int64_t> values(4, rank_);
  const TensorView even(values.data(), {2}, {2});
  mpi::Broadcast(world_, size_ - 1, even, even);
  EXPECT_THAT(values, ElementsAre(size_ - 1, rank_, size_ - 1, rank_));
}

TEST_F(Ranks, AllThrowIfOneHasABadArgument) {
  std::vector<float> x(2);
  std::vector<float> out(rank_ == 0 ? 3 : 2);
  EXPECT_THROW(mpi::Allreduce(world_, Reducer::kSum, x, Writable(out)),
               std::invalid_argument);
}

TEST_F(Ranks, AverageGradientsThatOnlySomeHave) {
  std::vector<float> a{2.0F + 4.0F * static_cast<float>(rank_)};
  std::vector<double> b{6, 12};
  std::vector<std::optional<TensorView>> gradients{Writable(a), {}, {}};
  if (rank_ == 0) gradients[1] = Writable(b);
  const auto results = mpi::GradientReducer(world_).ReduceInPlace(gradients);
  EXPECT_THAT(a, ElementsAre(2 * size_));
  EXPECT_EQ(results[1].has_value(), rank_ != 0);
  EXPECT_THAT(Values<double>(results[1].value_or(Array(b, nullptr))),
              ElementsAre(6 / size_, 12 / size_));
  EXPECT_FALSE(results[2].has_value());
}

TEST_F(Ranks, WeighGradients) {
  const std::vector<double> gradient{rank_ == 0 ? 1.0 : 5.0};
  const std::vector<std::optional<TensorView>> gradients{gradient};
  const auto results =
      mpi::GradientReducer(world_).Reduce(gradients, rank_ == 0 ? 3 : 1);
  EXPECT_THAT(Values<double>(results[0].value_or(Array(gradient, nullptr))),
              ElementsAre((3 + 5.0 * (size_ - 1)) / (size_ + 2)));
}

TEST_F(Ranks, RefuseGradientsThatOverlapAcrossAnother) {
  float matrix[3][2] = {};
  const std::optional<TensorView> gradients[] = {
      TensorView(&matrix[0][0], {3}, {2}), TensorView(&matrix[0][1], {3}, {2}),
      TensorView(&matrix[1][0], {2}, {2})};
  const mpi::GradientReducer reducer(world_);
  EXPECT_THROW(reducer.ReduceInPlace(gradients), std::invalid_argument);
  EXPECT_NO_THROW(reducer.ReduceInPlace(std::span(gradients).first(2)));
}

// Sums x[u] = u + 1 over the edges, against a loop over all of them. With a
// cotangent of x too, a node's gradient is the sum of x over its destinations.
void CheckSumAndGradient(const mpi::Partition& part,
                         const std::vector<int64_t>& src,
                         const std::vector<int64_t>& dst) {
  std::vector<double> x;
  std::vector<double> sums;
  std::vector<double> gradients;
  for (const int64_t node : Values<int64_t>(part.node_ids())) {
    x.push_back(static_cast<double>(node + 1));
    sums.push_back(0);
    gradients.push_back(0);
    for (size_t e = 0; e < src.size(); ++e) {
      if (dst[e] == node) sums.back() += static_cast<double>(src[e] + 1);
      if (src[e] == node) gradients.back() += static_cast<double>(dst[e] + 1);
    }
  }
  const Variable own = Variable::Parameter(Array(x, nullptr));
  const Variable out =
      eager::CopyReduce(Reducer::kSum, part.local_graph(),
                        {Target::kSrc, eager::GatherSources(part, own)});
  EXPECT_EQ(Values<double>(out.value()), sums);
  const Variable head = Variable::Constant(own.value());
  EXPECT_EQ(Values<double>(eager::Grad(out, head, {own})[0].value()),
            gradients);
  EXPECT_EQ(part.GatherSources(x).size(), part.source_ids().size());
}

TEST_F(Ranks, PartitionAGraphBothWays) {
  constexpr int64_t kNodes = 31;
  std::vector<int64_t> src;
  std::vector<int64_t> dst;
  std::vector<int64_t> own_src;
  std::vector<int64_t> own_dst;
  for (int64_t e = 0; e < 100; ++e) {
    src.push_back(e * e % kNodes);
    dst.push_back(7 * e % kNodes);
    if (e % size_ != rank_) continue;
    own_src.push_back(src.back());
    own_dst.push_back(dst.back());
  }
  const Graph graph = Graph::FromEdges(src, dst, kNodes, kNodes);
  for (const auto& part :
       {mpi::Partition::FromGraph(world_, graph),
        mpi::Partition::FromEdges(world_, own_src, own_dst, kNodes)}) {
    std::vector<int64_t> counts{part.node_ids().size(), part.edge_ids().size()};
    mpi::Allreduce(world_, Reducer::kSum, counts, Writable(counts));
    EXPECT_THAT(counts, ElementsAre(kNodes, 100));
    CheckSumAndGradient(part, src, dst);
  }
}

TEST_F(Ranks, MayOwnNoNodes) {
  const std::vector<int64_t> src{0, 1};
  const std::vector<int64_t> dst{1, 0};
  const auto part =
      mpi::Partition::FromGraph(world_, Graph::FromEdges(src, dst, 2, 2));
  EXPECT_EQ(part.node_ids().size() == 0, rank_ == 2);
  CheckSumAndGradient(part, src, dst);
}

TEST_F(Ranks, DifferentiateAnAllreduce) {
  const std::vector<double> values{rank_ + 1.0};
  const Variable x = Variable::Parameter(Array(values, nullptr));
  const Variable mean = eager::Allreduce(world_, Reducer::kMean, x);
  EXPECT_THAT(Values<double>(mean.value()), ElementsAre((size_ + 1) / 2.0));
  EXPECT_THAT(Values<double>(eager::Grad(mean, x, {x})[0].value()),
              ElementsAre((size_ + 1) / 2.0));
}

}  // namespace
}  // namespace edgefold
