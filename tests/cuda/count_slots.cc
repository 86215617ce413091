// Usage: count_slots WIDTH ordered|unordered < DEGREES
//
// Walks rows of these degrees as a sum of WIDTH floats would, and prints the
// share of the blocks' slots that had an edge to work on. A block holds all its
// slots until its busiest team has ended.

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "kernels/cuda/device/reduce_rows.h"
#include "kernels/cuda/graph/order_rows.h"

namespace edgefold::internal::cuda {
namespace {

struct Counter {
  using State = int32_t;
  static constexpr bool kSplitsRows = true;

  State Take(const Team& team, int32_t /*row*/, Range range,
             const Counter& /*reducer*/) const {
    if (team.lane == 0)
      edges[blockIdx.x * (kBlock / team.lanes) + team.number] += range.count;
    return 0;
  }
  void Merge(State& /*state*/, const State& /*later*/) const {}
  void Finish(const Team& /*team*/, int32_t /*row*/, int32_t /*degree*/,
              State /*state*/) const {}

  int64_t* edges;  // For each team of each block.
};

double ShareAtWork(const std::vector<int32_t>& degrees, int width,
                   bool is_ordered) {
  std::vector<int32_t> offsets = {0};
  std::vector<int32_t> ids;
  for (const int32_t degree : degrees) {
    ids.insert(ids.end(), degree, static_cast<int32_t>(offsets.size()) - 1);
    offsets.push_back(static_cast<int32_t>(ids.size()));
  }
  const Context context;
  const Queue queue(context, Device::Cuda(0));
  const Array offsets_on_gpu = CopyTo(offsets, queue.device());
  const Array ids_on_gpu = CopyTo(ids, queue.device());
  const Array order = queue.Empty({std::ssize(degrees)}, kInt32);
  const Rows rows{.offsets = offsets_on_gpu.data<int32_t>(),
                  .order = is_ordered ? order.data<int32_t>() : nullptr,
                  .ids = ids_on_gpu.data<int32_t>(),
                  .edge_ids = nullptr,
                  .count = static_cast<int32_t>(degrees.size()),
                  .edges = offsets.back(),
                  .has_hubs = true};
  OrderRows(queue, rows.offsets, rows.count, order.data<int32_t>());

  const TeamLayout layout(width / 4);
  const int teams = layout.teams_per_block();
  const int blocks = RowGrids(queue, rows, layout, true, 1).walk_blocks;
  const Array counts = queue.Empty({blocks, teams}, kInt64);
  queue.Zero(counts);
  const Counter counter{counts.data<int64_t>()};
  ReduceRows(queue, rows, layout, counter, counter);

  const Array on_host = CopyToHost(counts, context);
  const std::span<const int64_t> edges(on_host.data<int64_t>(), on_host.size());
  if (std::reduce(edges.begin(), edges.end()) != rows.edges) return 0;
  int64_t held = 0;
  for (size_t first = 0; first < edges.size(); first += teams)
    held += teams * std::ranges::max(edges.subspan(first, teams));
  return static_cast<double>(rows.edges) / static_cast<double>(held);
}

}  // namespace
}  // namespace edgefold::internal::cuda

// NOLINTNEXTLINE(bugprone-exception-escape): the test shows what was thrown.
int main(int count, char** arguments) {
  if (count != 3) return 2;
  std::vector<int32_t> degrees;
  for (int32_t degree = 0; std::cin >> degree;) degrees.push_back(degree);
  std::cout << edgefold::internal::cuda::ShareAtWork(
                   degrees, std::stoi(arguments[1]),
                   std::string(arguments[2]) == "ordered")
            << '\n';
}
