// Kernels touch only their own arrays, and a failed call touches nothing.

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <stdexcept>
#include <vector>

#include "kernels/topology/csr.h"
#include "tests/cpp/check.h"

namespace edgefold::test {
namespace {

using enum Reducer;
using enum Target;

// A copy with an inaccessible page right after its end, or else right before
// its start. A stray access crashes the test.
Array Guarded(const Array& array, bool at_end) {
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t bytes = array.size() * array.dtype().size();
  const size_t usable = (bytes + page - 1) / page * page;
  const size_t total = usable + 2 * page;
  void* base =
      mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) throw std::bad_alloc();
  const std::shared_ptr<void> owner(
      base, [total](void* memory) { munmap(memory, total); });
  std::byte* data = static_cast<std::byte*>(base) + page;
  if (mprotect(data, usable, PROT_READ | PROT_WRITE) != 0) {
    throw std::bad_alloc();
  }
  if (at_end) data += usable - bytes;
  std::memcpy(data, array.data(), bytes);
  return {TensorView(data, array.dtype(), array.shape()), owner};
}

void ExpectStaysInBounds(const Problem& problem) {
  const Graph graph = problem.edges.Build();
  const Expected expected = Reference(problem);
  for (const DType dtype : kFeatureTypes) {
    const Bounds bounds(expected, dtype);
    for (const bool at_end : {true, false}) {
      std::vector<Array> arrays = problem.Arrays(dtype);
      for (Array& array : arrays) array = Guarded(array, at_end);
      const Array out =
          Guarded(ToArray(Full(expected.result.shape, 7), dtype), at_end);
      ForEachVariant([&] {
        problem.RunInto(out, graph, arrays);
        EXPECT_TRUE(bounds.Hold(out)) << problem.Name();
      });
    }
  }
}

TEST(GuardPageTest, OddWidths) {
  Random random;
  // The first and last row of every array is in use.
  const EdgeList edges{{2, 0, 1, 2, 0}, {3, 0, 3, 0, 3}, 3, 4};
  std::vector<Features> cases = {{{}, {}},         {{7}, {}},
                                 {{}, {33}},       {{3, 5}, {3, 1}},
                                 {{3, 5}, {3, 5}}, {{3, 1}, {1, 5}}};
  for (const int64_t width : {1, 3, 5, 9, 15, 17, 33, 63, 129, 257}) {
    cases.push_back({{width}, {width}});
  }
  for (const Kernel& kernel : AllKernels()) {
    // Each target on each side is enough here.
    if (kernel.op && static_cast<int>(kernel.targets[0]) !=
                         (static_cast<int>(kernel.targets[1]) + 1) % 3) {
      continue;
    }
    for (const Features& features : cases) {
      if (!features.Suit(kernel)) continue;
      ExpectStaysInBounds(RandomProblem(random, kernel, edges, features));
    }
  }
}

TEST(GuardPageTest, Hubs) {
  Random random;
  constexpr int64_t kDegree = internal::kSegmentEdges + 1;
  const EdgeList edges = RandomEdges(random, 3, {kDegree, 0, kDegree});
  for (const Reducer reducer : {kSum, kMean, kMax, kNone}) {
    for (const Op op : {Op::kMul, Op::kDot}) {
      ExpectStaysInBounds(RandomProblem(random, {reducer, op, {kSrc, kEdge}},
                                        edges, {{7}, {7}}));
    }
  }
}

TEST(FailedCallTest, LeavesTheOutputUntouched) {
  const Graph graph = EdgeList{{0, 1, 2}, {1, 1, 0}, 3, 3}.Build();
  const Dense before = Full({3, 2}, 7);
  const Array out = ToArray(before);
  const Array x = ToArray(Full({3, 2}, 1));
  const auto expect_refused = [&](const char* why, const TensorView& into,
                                  Reducer reducer, const Operand& rhs,
                                  const OutputRows& rows = {}) {
    EXPECT_THROW(
        BinaryReduceInto(into, reducer, Op::kMul, graph, {kSrc, x}, rhs, rows),
        std::invalid_argument)
        << why;
    EXPECT_THROW(CopyReduceInto(into, reducer, graph, rhs, rows),
                 std::invalid_argument)
        << why;
    EXPECT_EQ(ToDense(out).values, before.values) << why;
  };
  // The bad id is the last, to catch a call that checks as it writes.
  const Ids too_high = {0, 1, 3};
  const Ids negative = {0, 1, -2};
  const Ids repeated = {0, 1, 1};
  const Ids integers(6);
  expect_refused("rows", out, kSum, {kEdge, ToArray(Full({2, 2}, 1))});
  expect_refused("width", out, kSum, {kEdge, ToArray(Full({3, 3}, 1))});
  expect_refused("integers", out, kSum,
                 {kEdge, TensorView(integers.data(), {3, 2})});
  expect_refused("map", out, kSum, {kEdge, x, too_high});
  expect_refused("negative map", out, kSum, {kEdge, x, negative});
  expect_refused("out_map", out, kMax, {kEdge, x}, {3, too_high});
  expect_refused("negative out_map", out, kMax, {kEdge, x}, {3, negative});
  expect_refused("shared row", out, kNone, {kEdge, x}, {3, repeated});
  expect_refused("out_size", out, kSum, {kEdge, x}, {.size = 4});
  expect_refused("out is an input", out, kSum, {kEdge, out});
  expect_refused("shape of out", {out.data<double>(), {2, 3}}, kSum,
                 {kEdge, x});
  expect_refused("type of out", {out.data<float>(), {3, 2}}, kSum, {kEdge, x});
  expect_refused("read-only out", {out.data<const double>(), {3, 2}}, kSum,
                 {kEdge, x});
  expect_refused("out overlaps itself", {out.data<double>(), {3, 2}, {1, 1}},
                 kSum, {kEdge, x});

  // Each call above was one step from this one.
  BinaryReduceInto(out, kSum, Op::kMul, graph, {kSrc, x}, {kEdge, x});
  EXPECT_EQ(ToDense(out).values, (Values{1, 1, 2, 2, 0, 0}));
}

}  // namespace
}  // namespace edgefold::test
