// Streams, capture, allocators, devices, and what goes wrong with them.

#include <cuda_runtime.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <memory>
#include <new>
#include <optional>
#include <stdexcept>
#include <thread>
#include <vector>

#include "autograd/eager.h"
#include "kernels/runtime/gpu_runtime.h"
#include "tests/cpp/check.h"
#include "tests/cuda/emulator/control.h"

namespace edgefold::test {
namespace {

using enum Reducer;
using enum Target;
using emulator::counters;
using emulator::settings;
using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

class GpuRuntimeTest : public testing::Test {
 protected:
  GpuRuntimeTest() {
    cudaSetDevice(TestDevice().index());
    stream_ = emulator::CreateStream();
    cudaSetDevice(0);
    setenv("EDGEFOLD_CUSPARSE", "1", 1);
  }

  void TearDown() override {
    settings = {};
    unsetenv("EDGEFOLD_CUSPARSE");
    int current = -1;
    cudaGetDevice(&current);
    EXPECT_EQ(current, 0);
  }

  Context OnStream() const { return Context().WithStream(stream_); }

  // Sorted, and with no parallel edges.
  Problem Canonical(const Kernel& kernel, const Features& features) {
    return RandomProblem(random_, kernel,
                         {{0, 2, 3, 1, 0, 1, 3}, {0, 0, 0, 2, 3, 3, 3}, 4, 5},
                         features);
  }

  // How often cuSPARSE gives the problem's right result, in two calls.
  static int64_t CusparseCallsFor(const Problem& problem,
                                  DType dtype = kFloat32) {
    const int64_t before = internal::gpu_routes.cusparse_calls;
    const Graph graph = problem.edges.Build();
    for (int call = 0; call < 2; ++call) {
      EXPECT_TRUE(Bounds(Reference(problem), dtype)
                      .Hold(problem.Run(graph, problem.Arrays(dtype))));
    }
    return internal::gpu_routes.cusparse_calls - before;
  }

  Random random_;
  cudaStream_t stream_;
  const Kernel weighted_sum_{kSum, Op::kMul, {kSrc, kEdge}};
  const Kernel sampled_dot_{kNone, Op::kDot, {kDst, kSrc}};
  // With a hub, so that calls need scratch memory.
  const EdgeList edges_ = RandomEdges(random_, 6, {2100, 0, 3});
};

TEST_F(GpuRuntimeTest, CallsAndGradientsAreCapturedAndUseTheCallersMemory) {
  std::vector<Array> lent;
  const Context context = Context().WithStream(stream_, [&](int64_t bytes) {
    lent.push_back(
        Array::Empty({bytes}, {kDLUInt, 8}, TestDevice(), OnStream()));
    return std::shared_ptr<void>(std::shared_ptr<void>(), lent.back().data());
  });
  for (const Reducer reducer : {kSum, kMean, kMax, kProd, kNone}) {
    const Problem problem = RandomProblem(
        random_, {reducer, Op::kMul, {kSrc, kEdge}}, edges_, {{4}, {}});
    const Graph graph = edges_.Build();
    const std::vector<Array> arrays = problem.Arrays(kFloat32);
    const auto step = [&](const Context& on) {
      const auto x = eager::Variable::Parameter(arrays[0]);
      const auto w = eager::Variable::Parameter(arrays[1]);
      const auto out = eager::BinaryReduce(reducer, Op::kMul, graph, {kSrc, x},
                                           {kEdge, w}, {}, on);
      const auto gradients = eager::Grad(out, out, {x, w});
      return std::vector{out.value(), gradients[0].value(),
                         gradients[1].value()};
    };
    const emulator::Counters before = counters;
    const size_t lent_before = lent.size();
    std::vector<Array> captured;
    const auto replay =
        emulator::Capture(stream_, [&] { captured = step(context); });
    EXPECT_EQ(counters.waits, before.waits);
    EXPECT_EQ(counters.pool_allocations - before.pool_allocations,
              lent.size() - lent_before);

    // The replay must see values that came after the capture.
    internal::CopyFromHost(ToHostArray(RandomCoarse(random_, {6, 4}), kFloat32),
                           arrays[0], {});
    cudaSetDevice(TestDevice().index());
    replay();
    cudaSetDevice(0);
    Synchronize();
    EXPECT_TRUE(std::ranges::equal(captured, step({}), SameBits));
  }
}

TEST_F(GpuRuntimeTest, WorkFollowsTheCallersStream) {
  const Graph graph = EdgeList{{0}, {0}, 1, 1}.Build();
  const Array x = ToArray(Full({1, 1}, 3));
  const Array first = CopyReduce(kSum, graph, {kSrc, x}, {}, OnStream());
  const Array second = BinaryReduce(kSum, Op::kMul, graph, {kSrc, first},
                                    {kDst, first}, {}, OnStream());
  internal::Gpu<internal::GpuRuntime>().order_streams(TestDevice(), stream_,
                                                      nullptr);
  EXPECT_EQ(ToDense(second).values, Values{9});
}

TEST_F(GpuRuntimeTest, MapsOnTheHostCanBeCapturedOnceTheyAreKnown) {
  const Problem problem =
      RandomProblem(random_, weighted_sum_, edges_, {{4}, {}}, kMapAll);
  const Graph graph = edges_.Build();
  const std::vector<Array> arrays = problem.Arrays(kFloat32);
  const auto run = [&] { problem.Run(graph, arrays, OnStream()); };
  emulator::Capture(stream_, [&] {
    EXPECT_THAT(run, ThrowsMessage<std::runtime_error>(
                         HasSubstr("cannot be captured")));
  });
  run();
  const int64_t waits = counters.waits;
  emulator::Capture(stream_, run);
  EXPECT_EQ(counters.waits, waits);
  Synchronize();  // Before the arrays are freed, on another stream.
}

TEST_F(GpuRuntimeTest, AnyLayoutGivesTheSameBits) {
  const Graph graph = edges_.Build();
  const Array storage = ToArray(RandomFine(random_, {200}), kFloat32);
  const Array spare = Array::Empty({200}, kFloat32, TestDevice());
  const auto view = [](const Array& base, int64_t bytes, int64_t rows,
                       const Shape& strides) {
    return TensorView(base.data() + bytes, kFloat32, {rows, 8}, strides)
        .On(TestDevice());
  };
  const std::pair<int64_t, Shape> layouts[] = {{0, {12, 1}},    {4, {8, 1}},
                                               {0, {9, 1}},     {0, {1, 6}},
                                               {400, {-8, -1}}, {0, {16, 2}}};
  for (const auto& [bytes, strides] : layouts) {
    const TensorView x = view(storage, bytes, 6, strides);
    const Array dense = CopyTo(x, TestDevice());
    for (const Op op : {Op::kMul, Op::kDot}) {
      EXPECT_TRUE(SameBits(
          BinaryReduce(kNone, op, graph, {kSrc, x}, {kSrc, x}),
          BinaryReduce(kNone, op, graph, {kSrc, dense}, {kSrc, dense})));
    }
    for (const int64_t misalignment : {0, 1}) {
      const TensorView out = view(spare, bytes + misalignment, 3, strides);
      CopyReduceInto(out, kSum, graph, {kSrc, x});
      EXPECT_TRUE(SameBits(out, CopyReduce(kSum, graph, {kSrc, dense})));
    }
  }
}

TEST_F(GpuRuntimeTest, OperandsMustBeOnTheGraphsDevice) {
  const Graph graph = edges_.Build();
  const Array x = ToArray(Full({6, 2}, 1));
  for (const Device other : {Device(), Device::Cuda(0)}) {
    const auto names_both = ThrowsMessage<std::invalid_argument>(
        AllOf(HasSubstr("rhs"), HasSubstr("cuda:1"), HasSubstr(other.name())));
    EXPECT_THAT(
        [&] {
          BinaryReduce(kSum, Op::kAdd, graph, {kSrc, x},
                       {kSrc, CopyTo(x, other)});
        },
        names_both);
  }
  EXPECT_THROW(CopyReduce(kSum, graph.To(Device()), {kSrc, x}),
               std::invalid_argument);
  EXPECT_THAT(
      [&] { graph.To(Device::Cuda(2)); },
      ThrowsMessage<std::invalid_argument>(HasSubstr("number of GPUs")));
}

TEST_F(GpuRuntimeTest, AThreadThatUsesOneGpuGetsNoContextOnAnother) {
  const Problem problem =
      RandomProblem(random_, weighted_sum_, edges_, {{4}, {}});
  counters.has_context = {};
  std::thread([&] {
    EXPECT_TRUE(
        Bounds(Reference(problem), kFloat32)
            .Hold(problem.Run(edges_.Build(), problem.Arrays(kFloat32))));
    EXPECT_EQ(internal::ParseDevice("cuda"), Device::Cuda(0));
  }).join();
  EXPECT_THAT(counters.has_context, testing::ElementsAre(false, true));
}

TEST_F(GpuRuntimeTest, AMissingDriverIsNamed) {
  settings.has_driver = false;
  EXPECT_THAT([&] { edges_.Build(); },
              ThrowsMessage<std::runtime_error>(HasSubstr("driver")));
}

TEST_F(GpuRuntimeTest, ExhaustedMemoryIsNamedAndLeaksNothing) {
  const Problem problem =
      RandomProblem(random_, weighted_sum_, edges_, {{4}, {}});
  Synchronize();
  const int64_t blocks = counters.live_blocks;
  int failures = 0;
  for (settings.memory_bytes = 0;; settings.memory_bytes += 4000) {
    try {
      const Array out = problem.Run(edges_.Build(), problem.Arrays(kFloat32));
      EXPECT_TRUE(Bounds(Reference(problem), kFloat32).Hold(out));
      break;
    } catch (const std::bad_alloc& error) {
      EXPECT_THAT(error.what(), AllOf(HasSubstr("bytes on cuda:1"),
                                      HasSubstr("out of memory")));
      ++failures;
    }
    Synchronize();
    ASSERT_EQ(counters.live_blocks, blocks);
  }
  EXPECT_GT(failures, 10);
}

TEST_F(GpuRuntimeTest, WorksWithoutMemoryPools) {
  settings.has_pools = false;
  ExpectMatchesReference(
      RandomProblem(random_, weighted_sum_, edges_, {{4}, {}}));
}

TEST_F(GpuRuntimeTest, CusparseIsPlannedOnceWhereItSuits) {
  const int64_t plans = counters.cusparse_plans;
  for (const DType dtype : {kFloat32, kFloat64}) {
    EXPECT_EQ(CusparseCallsFor(Canonical(weighted_sum_, {{5}, {}}), dtype), 2);
    EXPECT_EQ(CusparseCallsFor(Canonical(sampled_dot_, {{5}, {5}}), dtype), 2);
  }
  EXPECT_EQ(counters.cusparse_plans, plans + 4);
}

TEST_F(GpuRuntimeTest, OurKernelsTakeOverFromCusparse) {
  const Problem problem = Canonical(weighted_sum_, {{5}, {}});
  EXPECT_EQ(CusparseCallsFor(problem, kFloat16), 0);
  EXPECT_EQ(CusparseCallsFor(Canonical(weighted_sum_, {{2, 5}, {2, 1}})), 0);
  EXPECT_EQ(CusparseCallsFor(Canonical(sampled_dot_, {{2, 5}, {2, 5}})), 0);
  EXPECT_EQ(CusparseCallsFor(Canonical(weighted_sum_, {{4097}, {}})), 0);
  const EdgeList parallel{Ids(5, 0), Ids(5, 1), 2, 2};
  const EdgeList unsorted{{1, 0}, {1, 1}, 2, 2};
  for (const EdgeList& edges : {parallel, unsorted}) {
    EXPECT_EQ(CusparseCallsFor(
                  RandomProblem(random_, weighted_sum_, edges, {{5}, {}})),
              0);
  }
  for (const auto state :
       {emulator::Cusparse::kAbsent, emulator::Cusparse::kDeclines,
        emulator::Cusparse::kOld}) {
    settings.cusparse = state;
    EXPECT_EQ(CusparseCallsFor(problem), 0);
  }
  settings = {};
  setenv("EDGEFOLD_CUSPARSE", "0", 1);
  EXPECT_EQ(CusparseCallsFor(problem), 0);
  unsetenv("EDGEFOLD_CUSPARSE");
  EXPECT_EQ(CusparseCallsFor(problem), 0);
}

TEST_F(GpuRuntimeTest, ACaptureNeverChangesTheChoiceOfCusparse) {
  const Problem problem = Canonical(weighted_sum_, {{5}, {}});
  const std::vector<Array> arrays = problem.Arrays(kFloat32);
  for (const bool is_warm : {false, true}) {
    const Graph graph = problem.edges.Build();
    if (is_warm) problem.Run(graph, arrays);
    const int64_t before = internal::gpu_routes.cusparse_calls;
    emulator::Capture(stream_, [&] { problem.Run(graph, arrays, OnStream()); });
    problem.Run(graph, arrays);
    EXPECT_EQ(internal::gpu_routes.cusparse_calls - before, is_warm ? 2 : 0);
  }
}

}  // namespace
}  // namespace edgefold::test
