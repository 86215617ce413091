#include "kernels/cpu/reduce/evaluate.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "kernels/cpu/contiguous.h"
#include "kernels/cpu/hubs.h"
#include "kernels/cpu/reduce/operands.h"
#include "kernels/cpu/reduce/pipeline.h"
#include "kernels/cpu/schedule.h"

namespace edgefold::internal::cpu {
namespace {

constexpr int64_t kBatchBytes = 8 << 10;
constexpr int64_t kLeastStreamedBytes = 64 << 20;

// An ordinary store first reads its line from memory. So an output that no
// cache could hold is formed in small batches, which are then written past the
// cache.
void StreamEdges(Pipeline& pipeline, const Kernels& kernels, Range positions,
                 const Sink& out, int worker) {
  alignas(kCacheLine) std::byte batch[kBatchBytes];
  const int64_t step = kBatchBytes / out.row_bytes;
  for (int64_t begin = positions.begin; begin < positions.end; begin += step) {
    const int64_t end = std::min(positions.end, begin + step);
    pipeline.MapEdges({begin, end},
                      {batch, out.row_bytes, {.origin = begin}, out.wide},
                      worker);
    kernels.stream_bytes(batch, out.data + begin * out.row_bytes,
                         (end - begin) * out.row_bytes);
  }
  hwy::FlushStream();
}

// Writes one message for each edge into `rows`, through its sink `out`.
void WriteEdges(const Context& context, const Csr& csr, const Chain& chain,
                const Operands& operands, const TensorView& rows,
                const Sink& out) {
  Pipeline pipeline(operands.dtype(), operands.terms(), chain.out().features,
                    Reducer::kNone);
  const int64_t edges = csr.num_edges();
  // A multiple of 16 edges fills whole vectors of dots on every target.
  constexpr int64_t kBatch = 16;
  const int64_t grain =
      (EdgesPerTask(pipeline.message_size()) + kBatch - 1) / kBatch * kBatch;
  const int64_t tasks = (edges + grain - 1) / grain;
  pipeline.Reserve(std::min<int64_t>(context.num_threads(), tasks),
                   std::min(edges, grain));
  const int64_t element_bytes =
      (out.wide ? Widen(operands.dtype()) : operands.dtype()).size();
  const bool streams = pipeline.direct() != nullptr && out.rows.is_identity() &&
                       out.row_bytes == pipeline.out_size() * element_bytes &&
                       out.row_bytes <= kBatchBytes &&
                       edges * out.row_bytes >= kLeastStreamedBytes;
  // Edges in no row get zeros. Write them only after Reserve, which may throw.
  if (edges < rows.shape()[0]) FillWithZeros(context, rows);
  context.ParallelFor(tasks, [&](int64_t task, int worker) {
    const Range positions{task * grain, std::min(edges, (task + 1) * grain)};
    if (streams) {
      StreamEdges(pipeline, KernelsFor(operands.dtype()), positions, out,
                  worker);
    } else {
      pipeline.MapEdges(positions, out, worker);
    }
  });
}

void WriteRows(const Context& context, const Csr& csr, const Chain& chain,
               const Operands& operands, const Sink& out) {
  Pipeline pipeline(operands.dtype(), operands.terms(), chain.out().features,
                    chain.reducer);
  // Two segments of a product could overflow and underflow, and make a NaN.
  const RowSchedule schedule(csr, pipeline.message_size(),
                             /*split_hubs=*/chain.reducer != Reducer::kProd);
  const int64_t width = pipeline.out_size();
  const HubPartials partials(schedule, operands.dtype(), width,
                             out.winners != nullptr);
  pipeline.Reserve(
      std::min<int64_t>(context.num_threads(), schedule.num_tasks()),
      schedule.MostEdges());

  const auto into = [&](const Sink& sink, Reducer reducer) {
    return [&, reducer](std::span<const int64_t> offsets, int64_t first,
                        int worker) {
      pipeline.ReduceRows({reducer, offsets}, sink.FromRow(first, width),
                          worker);
    };
  };
  const bool mean = chain.average && chain.out().axis == Axis::kDst;
  const Reducer reducer = mean ? Reducer::kMean : chain.reducer;
  const Message* direct = pipeline.direct();
  if (direct == nullptr ||
      !ReduceByPanels(context, csr, operands.dtype(), *direct, reducer, out,
                      partials.sink())) {
    schedule.Run(context, into(out, reducer),
                 into(partials.sink(), chain.reducer));
  }
  partials.Merge(context, csr, reducer, out);
}

// Whether an output on the edges is better written in their own order. Edge
// data is then read and written in one stream, but destinations are gathered.
bool SuitsEdgeOrder(const Chain& chain, Axis rows) {
  const auto lines = [](const ArraySpec& spec) {
    return (NumElements(spec.features) * spec.dtype.size() - 1) / kCacheLine +
           1;
  };
  // A scattered write reads its line too.
  int64_t saved = 2 * lines(chain.out());
  for (const ArraySpec& spec : chain.inputs) {
    if (spec.axis == Axis::kEdge) saved += lines(spec);
    if (spec.axis == rows) saved -= lines(spec);
  }
  return saved > 0;
}

// Pushing adds a source's edges in one chain, which is too inexact for a hub.
// Sources share counters, so this may also say yes when there is none.
bool MayHaveSourceHub(const Context& context, const Topology& topology) {
  const Csr& csr = topology.GroupedBy(context, Axis::kDst);
  const int64_t edges = csr.num_edges();
  if (edges <= kSegmentEdges) return false;
  const IndexView sources = topology.Ids(context, csr, Axis::kSrc);
  std::array<int32_t, 1024> counts{};
  for (int64_t i = 0; i < edges; ++i) ++counts[sources[i] % counts.size()];
  return std::ranges::max(counts) > kSegmentEdges;
}

// Whether the chain is the gradient of copy_u_sum or copy_u_mean, and its
// output is so small and sparse that one thread adding to it beats gathering
// its rows. That must not depend on what the graph has built, as the two round
// differently.
bool SuitsPushing(const Topology& topology, const Chain& chain,
                  const TensorView& out) {
  constexpr int64_t kMostBytes = 2 << 20;
  constexpr int64_t kMostEdges = 1 << 15;
  constexpr int64_t kEdgesPerRow = 3;
  const ArraySpec& values = chain.inputs[0];
  const int64_t edges = topology.Count(Axis::kEdge);
  return chain.inputs.size() == 1 && chain.out().axis == Axis::kSrc &&
         !topology.reversed() && values.axis == Axis::kDst &&
         chain.factor == 1 && values.features == chain.out().features &&
         values.dtype == out.dtype() && out.dtype() == Widen(out.dtype()) &&
         out.size() * out.dtype().size() <= kMostBytes &&
         edges <= std::min(kMostEdges, kEdgesPerRow * out.shape()[0]);
}

void PushRows(const Context& context, const Topology& topology,
              const Chain& chain, const TensorView& input,
              const TensorView& out) {
  const Csr& csr = topology.GroupedBy(context, Axis::kDst);
  const DType dtype = out.dtype();
  const Array values = ReadableAs(context, input, dtype);
  const Array written = WritableAs(out, dtype);
  FillWithZeros(Context(1), written);
  Sink sums = SinkOf(written, dtype);
  sums.rows = topology.Ids(context, csr, Axis::kSrc);
  KernelsFor(dtype).push_rows(
      TermOf(values, dtype, {}), out.size() / out.shape()[0],
      {chain.average ? Reducer::kMean : Reducer::kSum,
       {csr.offsets(), csr.offsets() + csr.num_rows() + 1}},
      sums);
  FinishOutput(context, written, out);
}

}  // namespace

void Evaluate(const Context& context, const Topology& topology,
              const Chain& chain, std::span<const TensorView> inputs,
              std::span<const TensorView> outputs) {
  const TensorView& out = outputs.front();
  if (out.size() == 0) return;
  if (chain.winners == Winners::kFollow) {
    return FollowWinners(context, topology, chain, inputs, out);
  }
  if (SuitsPushing(topology, chain, out) &&
      !MayHaveSourceHub(context, topology))
    return PushRows(context, topology, chain, inputs[0], out);
  const Axis axis = chain.out().axis;
  const Csr& csr = topology.GroupedBy(context, axis);
  const EdgeOrder order{topology, csr,
                        axis == Axis::kEdge &&
                            SuitsEdgeOrder(chain, topology.RowsOf(csr)) &&
                            csr.MayWalkByEdge()};
  const Operands operands(context, order, chain, inputs);
  const DType dtype = operands.dtype();
  const Array written =
      WritableAs(out, out.dtype() == dtype ? dtype : Widen(dtype));
  Sink sink = SinkOf(written, dtype);
  if (chain.winners == Winners::kRecord) {
    CheckWinnersFit(csr);
    sink.winners = outputs[1].data<int32_t>();
  }
  if (axis == Axis::kEdge) {
    sink.rows = order.Ids(context, Axis::kEdge);
    WriteEdges(context, csr, chain, operands, written, sink);
  } else {
    WriteRows(context, csr, chain, operands, sink);
  }
  FinishOutput(context, written, out);
}

}  // namespace edgefold::internal::cpu
