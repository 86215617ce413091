#include "kernels/cpu/reduce/evaluate.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include "kernels/cpu/contiguous.h"
#include "kernels/cpu/hubs.h"
#include "kernels/cpu/reduce/operands.h"
#include "kernels/cpu/reduce/pipeline.h"
#include "kernels/cpu/schedule.h"
#include "kernels/errors.h"
#include "kernels/layout/element_types.h"
#include "kernels/layout/strided.h"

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
    pipeline.MapEdges(begin, end,
                      {batch, out.row_bytes, {.origin = begin}, out.wide},
                      worker);
    kernels.stream_bytes(batch, out.data + begin * out.row_bytes,
                         (end - begin) * out.row_bytes);
  }
  hwy::FlushStream();
}

// Writes one message for each edge into `rows`, through its sink `out`.
void WriteEdges(const Context& context, const Csr& csr, const Formula& formula,
                const Operands& operands, const TensorView& rows,
                const Sink& out) {
  Pipeline pipeline(operands.dtype(), operands.terms(), formula.out().features,
                    /*flatten_heads=*/false);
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
  const bool streams = pipeline.whole() != nullptr && out.rows.is_identity() &&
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
      pipeline.MapEdges(positions.begin, positions.end, out, worker);
    }
  });
}

void WriteRows(const Context& context, const Csr& csr, const Formula& formula,
               const Operands& operands, const Sink& out) {
  Pipeline pipeline(operands.dtype(), operands.terms(), formula.out().features,
                    /*flatten_heads=*/formula.reducer == Reducer::kSum);
  // Two segments of a product could overflow and underflow, and make a NaN.
  const RowSchedule schedule(csr, pipeline.message_size(),
                             /*split_hubs=*/formula.reducer != Reducer::kProd);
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
  const bool mean = formula.average && formula.out().axis == Axis::kDst;
  const Reducer reducer = mean ? Reducer::kMean : formula.reducer;
  const Message* whole = pipeline.whole();
  if (whole == nullptr ||
      !ReduceByPanels(context, csr, operands.dtype(), *whole, reducer, out,
                      partials.sink())) {
    schedule.Run(context, into(out, reducer),
                 into(partials.sink(), formula.reducer));
  }
  partials.Merge(context, csr, reducer, out);
}

int32_t* CheckedWinners(const Csr& csr, const TensorView& winners) {
  for (const int64_t row : csr.hubs()) {
    if (csr.Degree(row) > std::numeric_limits<int32_t>::max()) {
      Fail(
          "max and min are differentiable at up to 2^31 - 1 edges for each "
          "destination, but destination ",
          row, " has ", csr.Degree(row));
    }
  }
  if (!winners.IsContiguous()) Fail("winners must be contiguous");
  return winners.data<int32_t>();
}

// The gradient of an array with no rows is a sum over every edge: first into
// the destinations, and then over those in order.
void WriteTotal(const Context& context, const Topology& topology,
                Formula formula, std::span<const TensorView> inputs,
                const TensorView& out) {
  formula.outputs[0].axis = Axis::kDst;
  formula.outputs[0].dtype = Widen(out.dtype());
  Shape shape = AsOneRow(out).shape();
  shape[0] = topology.Count(Axis::kDst);
  const Array rows = Array::Empty(shape, Widen(out.dtype()));
  Evaluate(context, topology, formula, inputs, std::array<TensorView, 1>{rows});
  std::vector<double> total(out.size());
  VisitFeatureType(rows.dtype(), [&]<class T>() {
    for (int64_t i = 0; i < rows.size(); ++i)
      total[i % out.size()] += Convert<double>(rows.data<T>()[i]);
  });
  CopyFeatures(context, TensorView(total.data(), out.shape()), out);
}

}  // namespace

void Evaluate(const Context& context, const Topology& topology,
              const Formula& formula, std::span<const TensorView> inputs,
              std::span<const TensorView> outputs) {
  const TensorView& out = outputs.front();
  if (out.size() == 0) return;
  if (formula.winners == Winners::kFollow) {
    return FollowWinners(context, topology, formula, inputs, out);
  }
  const Axis axis = formula.out().axis;
  if (axis == Axis::kNone)
    return WriteTotal(context, topology, formula, inputs, out);
  const Csr& csr = topology.GroupedBy(context, axis);
  const Operands operands(context, topology, csr, formula, inputs);
  const DType dtype = operands.dtype();
  const Array written =
      WritableAs(out, out.dtype() == dtype ? dtype : Widen(dtype));
  Sink sink = SinkOf(written, dtype);
  if (formula.winners == Winners::kRecord) {
    sink.winners = CheckedWinners(csr, outputs[1]);
  }
  if (axis == Axis::kEdge) {
    sink.rows = topology.Ids(context, csr, Axis::kEdge);
    WriteEdges(context, csr, formula, operands, written, sink);
  } else {
    WriteRows(context, csr, formula, operands, sink);
  }
  FinishOutput(context, written, out);
}

}  // namespace edgefold::internal::cpu
