#include "kernels/message/maps.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "kernels/errors.h"
#include "kernels/topology/padding.h"
#include "kernels/topology/relabel.h"

namespace edgefold::internal {
namespace {

NewIds NewIdsOf(const Context& context, const Graph& graph, Axis axis,
                const std::optional<TensorView>& map, std::string_view argument,
                IdRange range) {
  if (!map) return {axis, range.bound, {}};
  return {axis, range.bound,
          ImportMap(context, graph, axis, *map, argument, range)};
}

void CheckNoSharedRows(const NewIds& rows, int64_t edges) {
  std::vector<bool> taken(rows.count);
  for (int64_t edge = 0; edge < edges; ++edge) {
    const int64_t row = rows.map[edge];
    if (row < 0) continue;
    if (taken[row]) {
      Fail(
          "out_map must not repeat a row when the reducer is 'none', but "
          "out_map[",
          edge, "] repeats ", row);
    }
    taken[row] = true;
  }
}

int64_t CheckedOutSize(const Graph& graph, Axis axis,
                       std::optional<int64_t> out_size, bool mapped) {
  const int64_t natural = graph.topology().Count(axis);
  const int64_t size = out_size.value_or(natural);
  if (!mapped && size != natural) {
    Fail("without out_map, out_size must be ", natural, ", the number of ",
         PluralName(axis), ", but is ", size);
  }
  if (size < 0 || size > kMostRows) {
    Fail("out_size must be from 0 to 2^56, but is ", size);
  }
  return size;
}

}  // namespace

IndexArray ImportMap(const Context& context, const Graph& graph, Axis axis,
                     const TensorView& map, std::string_view argument,
                     IdRange range) {
  // A map may be on the host even if the graph is on a GPU.
  if (!DeviceOf(map, argument).is_cpu())
    CheckDevice(map, graph.device(), argument);
  const int64_t count = graph.topology().Count(axis);
  if (CountIds(map, argument) != count) {
    Fail(argument, " must have ", count,
         " entries, one for each of the graph's ", PluralName(axis),
         ", but has ", map.size());
  }
  const EdgeMask mask =
      axis == Axis::kEdge ? MaskOf(context, graph.topology()) : std::nullopt;
  return ImportMaskedIds(context, map, mask, argument, range);
}

ReduceSpec Relabelled(ReduceSpec reduce, bool has_out_map) {
  // With one output row for each edge, the destination axis is free for the
  // second input.
  Axis& out_axis = reduce.out.axis;
  if (has_out_map) out_axis = Axis::kDst;
  if (has_out_map && reduce.reducer == Reducer::kNone)
    reduce.reducer = Reducer::kSum;
  reduce.inputs[0].axis = Axis::kSrc;
  if (reduce.inputs.size() > 1) {
    reduce.inputs[1].axis = out_axis == Axis::kEdge ? Axis::kDst : Axis::kLabel;
  }
  return reduce;
}

ReduceOnGraph ApplyMaps(const Context& context, const Graph& graph,
                        ReduceSpec reduce, std::span<const InputMap> inputs,
                        std::optional<int64_t> out_size,
                        const std::optional<TensorView>& out_map) {
  const Axis out_axis = reduce.out.axis;
  const int64_t out_rows =
      CheckedOutSize(graph, out_axis, out_size, out_map.has_value());
  const auto is_mapped = [](const InputMap& in) { return in.map.has_value(); };
  if (!out_map && std::ranges::none_of(inputs, is_mapped)) {
    return {graph, std::move(reduce)};
  }

  ReduceSpec relabelled = Relabelled(reduce, out_map.has_value());
  Relabelling relabelling;
  relabelling[Axis::kDst] = {Axis::kDst, graph.num_dst(), {}};
  if (relabelled.out.axis == Axis::kDst) {
    relabelling[Axis::kDst] = NewIdsOf(context, graph, out_axis, out_map,
                                       "out_map", {-1, out_rows, "out_size"});
    if (out_axis == Axis::kEdge) {
      CheckNoSharedRows(relabelling[Axis::kDst], graph.num_edges());
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ArraySpec& spec = reduce.inputs[i];
    if (!inputs[i].map) CheckRows(graph, spec, inputs[i].rows);
    relabelling[relabelled.inputs[i].axis] = NewIdsOf(
        context, graph, spec.axis, inputs[i].map,
        inputs.size() == 1 ? "in_map" : spec.name + "_map",
        {0, inputs[i].rows, Concat("the number of rows of ", spec.name)});
  }
  const Topology& topology = graph.topology();
  return {Graph(topology.relabel_cache().Get(context, topology,
                                             std::move(relabelling))),
          std::move(relabelled)};
}

}  // namespace edgefold::internal
