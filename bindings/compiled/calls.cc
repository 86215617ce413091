#include "bindings/compiled/calls.h"

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <utility>
#include <variant>

#include "autograd/rules/parse_function.h"
#include "bindings/compiled/op_name.h"
#include "kernels/layout/strided.h"
#include "kernels/runtime/fork_safe_mutex.h"
#include "kernels/runtime/gpu_runtime.h"
#include "kernels/topology/graph_directory.h"

namespace edgefold::bindings {
namespace {

using internal::Fail;
using internal::FunctionPtr;

struct NamedOp {
  std::variant<FunctionPtr, GraphOp> op;
  bool is_of_this_release = true;
};

NamedOp ParseOp(std::string_view name) {
  const auto [op, is_of_this_release] = ReadOpName(name);
  if (op.starts_with("mpi/")) {
    Fail<std::runtime_error>(
        "this program uses a partition or a communicator of another process, "
        "and runs only there; export the model on a whole graph instead");
  }
  try {
    if (std::optional<GraphOp> graph_op = GraphOp::Parse(op))
      return {std::move(*graph_op), is_of_this_release};
    return {internal::ParseFunction(op), is_of_this_release};
  } catch (const std::invalid_argument& error) {
    if (is_of_this_release) RefuseDamagedName(error.what());
    Fail("this program has an op that this release of edgefold cannot read: ",
         error.what(), "; it is damaged, or comes from a later release");
  }
}

// Entries are never changed or removed, so references to them stay valid.
class OpTable {
 public:
  // Never destroyed: a compiled program may still be running at exit.
  static OpTable& Get() {
    static auto* const table = new OpTable();
    return *table;
  }

  const NamedOp& Add(std::string name, NamedOp&& op) {
    const std::scoped_lock lock(internal::ForkSafeMutex<OpTable>());
    return ops_.try_emplace(std::move(name), std::move(op)).first->second;
  }

  const NamedOp& Find(std::string_view name) {
    {
      const std::scoped_lock lock(internal::ForkSafeMutex<OpTable>());
      if (const auto found = ops_.find(name); found != ops_.end())
        return found->second;
    }
    return Add(std::string(name), ParseOp(name));
  }

 private:
  std::map<std::string, NamedOp, std::less<>> ops_;
};

void CheckRelease(const NamedOp& named, const CompiledCall& call) {
  if (named.is_of_this_release) return;
  const auto is_on_cpu = [](const TensorView& view) {
    return internal::DeviceOf(view).is_cpu();
  };
  if (!GraphSizes::Decode(call.sizes).device.is_cpu() ||
      !std::ranges::all_of(call.outputs, is_on_cpu)) {
    Fail<std::runtime_error>(
        "a program for a GPU runs only in the release of edgefold that "
        "exported it, and this is another; export it again");
  }
}

// With no labels, an array on the labels has no row for an edge to read.
void CheckLabels(const Context& context, const internal::Function& function,
                 const internal::Topology& graph) {
  using internal::Axis;
  const auto is_on_labels = [](const internal::ArraySpec& spec) {
    return spec.axis == Axis::kLabel && spec.table < 0;
  };
  if (graph.Count(Axis::kLabel) == 0 && graph.device().is_cpu() &&
      (std::ranges::any_of(function.inputs(), is_on_labels) ||
       std::ranges::any_of(function.outputs(), is_on_labels)) &&
      graph.GroupedBy(context, Axis::kEdge).num_edges() > 0) {
    Fail("a compiled call needs a graph that was made from its maps");
  }
}

// A collective of whole arrays, such as an allreduce, runs on
// whichever device the program does. JAX does not know that while it traces.
bool IgnoresGraph(const internal::Function& function) {
  const auto has_no_rows = [](const internal::ArraySpec& spec) {
    return spec.axis == internal::Axis::kNone;
  };
  return function.ordered() &&
         std::ranges::all_of(function.inputs(), has_no_rows) &&
         std::ranges::all_of(function.outputs(), has_no_rows);
}

const Graph& NoGraph() {
  constexpr std::span<const int64_t> kNone;
  static const auto* const graph =
      new Graph(Graph::FromEdges(kNone, kNone, 0, 0));
  return *graph;
}

Graph GraphOf(const Context& context, const CompiledCall& call) {
  return GraphSizes::Decode(call.sizes)
      .Find(context, Array(At(call.inputs, 0), nullptr));
}

void CheckIdOutput(const TensorView& out, int64_t size, Device device) {
  internal::CheckDevice(out, device, "a compiled call's output");
  if (out.shape() != Shape{size} || !out.IsContiguous() ||
      (out.dtype() != kInt32 && out.dtype() != kInt64)) {
    Fail("a compiled call needs an output of ", size, " integers, but has one ",
         "of shape ", internal::ShapeString(out.shape()),
         "; was it traced for a device other than ", device.name(), "?");
  }
}

void WriteIds(const Context& context, const Array& ids, const TensorView& out) {
  CheckIdOutput(out, ids.size(), internal::DeviceOf(ids));
  if (!internal::DeviceOf(ids).is_cpu()) {  // Where all ids fit in int32.
    return internal::Gpu<internal::GpuRuntime>().copy(context, ids, out);
  }
  for (int64_t i = 0; i < ids.size(); ++i) {
    const int64_t id = ids.data<int64_t>()[i];
    if (out.dtype() == kInt64) {
      out.data<int64_t>()[i] = id;
    } else if (std::in_range<int32_t>(id)) {
      out.data<int32_t>()[i] = static_cast<int32_t>(id);
    } else {
      Fail("ids must fit in int32, but one is ", id, "; enable 64-bit types");
    }
  }
}

// A copy, as the program may reuse its buffer while the graph is still kept.
void WriteGraph(const Context& context, const Graph& graph,
                const TensorView& out) {
  const Array& words = graph.topology().words();
  CheckIdOutput(out, words.size(), graph.device());
  const TensorView target = internal::Reinterpreted(out, kInt32, out.shape());
  internal::CopyElements(context, words, target);
  if (graph.device().is_cpu()) {
    internal::ListAndKeepGraph(graph.topology());
  } else {
    graph.topology().gpu_image().NoteUseOn(context.stream());
  }
}

void RunGraphOp(const Context& context, const GraphOp& op, CompiledCall call) {
  GraphOp::Arguments arguments{nullptr, {}, call.inputs};
  std::optional<Graph> graph;
  if (op.reads_graph) {
    arguments = {
        &graph.emplace(GraphOf(context, call)), {}, call.inputs.subspan(1)};
    call.sizes = call.sizes.subspan(GraphSizes::kLength);
  }
  if (op.makes_graph) arguments.made = GraphSizes::Decode(call.sizes);
  if (call.outputs.size() != op.id_axes.size() + (op.makes_graph ? 1 : 0))
    Fail("a compiled call of ", op.name, " has the wrong number of outputs");
  const GraphOp::Results results = op.run(context, arguments);
  size_t next = 0;
  if (results.graph)
    WriteGraph(context, *results.graph,
               arguments.made.ImageIn(At(call.outputs, next++)));
  for (const Array& ids : results.ids)
    WriteIds(context, ids, At(call.outputs, next++));
}

}  // namespace

std::string Publish(const FunctionPtr& function) {
  std::string name = MakeOpName(function->Signature());
  OpTable::Get().Add(name, {function});
  return name;
}

std::string Publish(const GraphOp& op) {
  std::string name = MakeOpName(op.name);
  OpTable::Get().Add(name, {op});
  return name;
}

FunctionPtr FindFunction(std::string_view name) {
  const NamedOp& named = OpTable::Get().Find(name);
  if (const auto* graph_op = std::get_if<GraphOp>(&named.op))
    Fail(graph_op->name, " works on ids, and has no derivative");
  return std::get<FunctionPtr>(named.op);
}

bool WaitsForGpu(std::string_view name) {
  const NamedOp& named = OpTable::Get().Find(name);
  if (const auto* graph_op = std::get_if<GraphOp>(&named.op))
    return graph_op->makes_graph;
  const internal::Function& function = *std::get<FunctionPtr>(named.op);
  return function.ordered() ||
         std::ranges::any_of(function.inputs(), [](const auto& spec) {
           return spec.kind == internal::ArrayKind::kMap;
         });
}

void RunCompiledCall(const Context& context, const CompiledCall& call) {
  const NamedOp& named = OpTable::Get().Find(call.name);
  CheckRelease(named, call);
  if (const auto* graph_op = std::get_if<GraphOp>(&named.op)) {
    return RunGraphOp(context, *graph_op, call);
  }
  const internal::Function& function = *std::get<FunctionPtr>(named.op);
  if (call.inputs.empty()) Fail("a compiled call lacks its graph");
  const Graph graph =
      IgnoresGraph(function) ? NoGraph() : GraphOf(context, call);
  CheckLabels(context, function, graph.topology());
  function.ForwardInto(context, graph, call.inputs.subspan(1), call.outputs);
}

}  // namespace edgefold::bindings
