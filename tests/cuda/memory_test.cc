// What graphs and calls ask of the caller's stream and allocator, and when that
// memory may be used again.

#include <cuda_runtime.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "autograd/rules/attention.h"
#include "kernels/fold.h"
#include "kernels/runtime/gpu_runtime.h"
#include "kernels/topology/derived_graphs.h"
#include "tests/cpp/check.h"
#include "tests/cuda/emulator/control.h"

namespace edgefold::test {
namespace {

using emulator::counters;

class GpuMemoryTest : public testing::Test {
 protected:
  static cudaStream_t NewStream() {
    cudaSetDevice(TestDevice().index());
    cudaStream_t stream = emulator::CreateStream();
    cudaSetDevice(0);
    return stream;
  }

  static void Await(cudaStream_t stream) {
    cudaSetDevice(TestDevice().index());
    cudaStreamSynchronize(stream);
    cudaSetDevice(0);
  }

  // As a framework's allocator does, it reuses memory in its own stream's
  // order.
  Context Caller() {
    return Context().WithStream(stream_, [this](int64_t bytes) {
      ++allocations_;
      const auto block = std::make_shared<Array>(Array::Empty(
          {bytes}, {kDLUInt, 8}, TestDevice(), Context().WithStream(stream_)));
      return std::shared_ptr<void>(block, block->data());
    });
  }

  struct Costs {
    int64_t waits;
    int64_t allocations;  // From the caller's allocator.
    int64_t sorts;
  };

  // It also checks that no memory came from anywhere else.
  Costs CostsOf(const std::function<void()>& work) {
    const emulator::Counters before = counters;
    allocations_ = 0;
    work();
    EXPECT_EQ(counters.mallocs, before.mallocs);
    EXPECT_EQ(counters.pool_allocations - before.pool_allocations,
              allocations_);
    return {counters.waits - before.waits, allocations_,
            counters.sorts - before.sorts};
  }

  void TearDown() override { Synchronize(); }

  static Array OnGpu(const Ids& ids) { return CopyTo(ids, TestDevice()); }

  Random random_;
  cudaStream_t stream_ = NewStream();
  int64_t allocations_ = 0;
  // With a hub, so that calls need scratch memory.
  const EdgeList edges_ = RandomEdges(random_, 3, {2100, 0, 3});
};

TEST_F(GpuMemoryTest, BuildingAGraphWaitsOnce) {
  const Context context = Caller();
  const Array src = OnGpu(edges_.src);
  const Array dst = OnGpu(edges_.dst);
  const Array mask =
      CopyTo(TensorView(std::vector<uint8_t>(edges_.src.size(), 1).data(),
                        DTypeOf<bool>::kValue, src.shape()),
             TestDevice());
  const Array indptr = OnGpu({0, 2, 2, 3});
  const Array few = OnGpu({2, 0, 1});
  const Graph on_cpu = Graph::FromEdges(edges_.src, edges_.dst, 3, 3);
  const Graph graph = Graph::FromEdges(src, dst, 3, 3, context);
  const std::function<void()> from_ids[] = {
      [&] { Graph::FromEdges(src, dst, 3, 3, context); },
      [&] { Graph::FromMaskedEdges(src, dst, mask, 3, 3, context); },
      [&] { Graph::FromCsr(indptr, few, 3, 3, Target::kSrc, {}, context); },
      [&] { Graph::FromCsr(indptr, few, 3, 3, Target::kDst, few, context); },
      [&] { internal::SegmentGraph(context, few, 3, TestDevice(), {}); },
      [&] { on_cpu.To(TestDevice(), context); },
  };
  for (const auto& build : from_ids) {
    const Costs costs = CostsOf(build);
    EXPECT_EQ(costs.waits, 1) << &build - from_ids;
    EXPECT_EQ(costs.allocations, 2)
        << &build - from_ids;  // The image, and scratch.
  }
  const std::function<void()> from_a_graph[] = {
      [&] { graph.SortEdges(context); },
      [&] { graph.AddSelfLoops(context); },
      [&] { internal::EdgeSubgraph(context, graph, few); },
  };
  for (const auto& build : from_a_graph)
    EXPECT_EQ(CostsOf(build).waits, 1) << &build - from_a_graph;
}

TEST_F(GpuMemoryTest, EdgesThatAreKnownToBeSortedAreSortedOnlyForTheTranspose) {
  const Context context = Caller();
  const Graph graph = edges_.Build(context);
  const Array lengths = OnGpu({2, 0, 1});
  EXPECT_EQ(CostsOf([&] { graph.SortEdges(context); }).sorts, 1);
  EXPECT_EQ(CostsOf([&] {
              internal::SegmentGraph(context, lengths, 3, TestDevice(), {});
            }).sorts,
            1);
}

TEST_F(GpuMemoryTest, AGraphOutlivesACallOnAnotherStream) {
  const Problem problem =
      RandomProblem(random_, {Reducer::kSum, std::nullopt, {Target::kSrc}},
                    edges_, {{4}, {}});
  const std::vector<Array> arrays = problem.Arrays(kFloat32);
  const Graph on_cpu = Graph::FromEdges(edges_.src, edges_.dst, 3, 3);
  for (const Context& builder : {Caller(), Context()}) {
    cudaStream_t other = NewStream();
    const Array out = problem.Run(on_cpu.To(TestDevice(), builder), arrays,
                                  Context().WithStream(other));
    Await(
        static_cast<cudaStream_t>(builder.stream()));  // This frees the graph.
    Await(other);
    EXPECT_TRUE(Bounds(Reference(problem), kFloat32).Hold(out));
  }
}

TEST_F(GpuMemoryTest, AGraphThatKeptToItsStreamIsFreedWithNoWait) {
  const Context context = Caller();
  const Array x = ToArray(Full({3, 4}, 1), kFloat32);
  std::optional<Graph> graph = edges_.Build(context);
  const auto sum = [&] {
    CopyReduce(Reducer::kSum, *graph, {Target::kSrc, x}, {}, context);
  };
  EXPECT_EQ(CostsOf(sum).allocations,
            2);  // So it was rehearsed, for its scratch.
  EXPECT_EQ(CostsOf([&] { graph.reset(); }).waits, 0);
  Synchronize();
}

TEST_F(GpuMemoryTest, WhatIsDroppedDuringACaptureIsFreedAfterIt) {
  const auto make = [&] {
    return std::make_optional(
        std::pair(edges_.Build(),
                  internal::Gpu<internal::GpuRuntime>().waiting_on_release(
                      OnGpu({1, 2}))));
  };
  Synchronize();
  const int64_t before = counters.live_blocks;
  auto garbage = make();
  Synchronize();
  const int64_t held = counters.live_blocks;
  ASSERT_GT(held, before);
  emulator::Capture(stream_, [&] { garbage.reset(); });
  Synchronize();
  EXPECT_EQ(counters.live_blocks, held);
  make();
  Synchronize();
  EXPECT_EQ(counters.live_blocks, before);
}

// XLA's allocator takes its memory back when the call ends.
TEST_F(GpuMemoryTest, AGraphInBorrowedMemoryIsNotCached) {
  std::vector<Array> lent;
  const Context borrower = Context().WithStream(nullptr, [&](int64_t bytes) {
    lent.push_back(Array::Empty({bytes}, {kDLUInt, 8}, TestDevice()));
    return std::shared_ptr<void>(std::shared_ptr<void>(), lent.back().data());
  });
  const Problem problem =
      RandomProblem(random_, {Reducer::kSum, std::nullopt, {Target::kSrc}},
                    edges_, {{4}, {}}, kMapLhs);
  const Graph graph = edges_.Build();
  for (int call = 0; call < 2; ++call) {
    EXPECT_TRUE(
        Bounds(Reference(problem), kFloat32)
            .Hold(problem.Run(graph, problem.Arrays(kFloat32), borrower)));
    lent.clear();
    Synchronize();
  }
}

TEST_F(GpuMemoryTest, ACallTakesItsScratchMemoryAtOnce) {
  using internal::Axis;
  using internal::Role;
  const Context context = Caller();
  const Graph graph = edges_.Build(context);
  const Array x = ToArray(RandomFine(random_, {3, 2, 5}), kFloat16);
  const Array weight = ToArray(RandomFine(random_, {2, 5}), kFloat16);
  const auto scratch_of = [&](const std::function<void()>& call,
                              int64_t results) {
    internal::gpu_variants.merges_scratch = false;
    EXPECT_GT(CostsOf(call).allocations - results, 3);
    internal::gpu_variants.merges_scratch = true;
    return CostsOf(call).allocations - results;
  };

  const Message softmax = (Src(x) * Dst(x)).Tanh().EdgeSoftmax();
  EXPECT_EQ(
      scratch_of(
          [&] { Fold(graph, {{Reducer::kSum, softmax * Src(x)}}, context); },
          1),
      1);

  internal::ByRole<std::optional<internal::ArraySpec>> specs;
  for (const Role role :
       {Role::kSource, Role::kDestination, Role::kValues, Role::kWeight})
    specs[role] = {"input", Axis::kNone, {2, 5}, kFloat16};
  const internal::FunctionPtr attention = MakeAttention(
      DescribeAttention(internal::Score::kGatV2, specs, 0.125, 0));
  const std::vector<TensorView> inputs = {x, x, x, weight};
  EXPECT_EQ(scratch_of([&] { attention->Forward(context, graph, inputs); }, 1),
            1);
  Synchronize();
}

}  // namespace
}  // namespace edgefold::test
