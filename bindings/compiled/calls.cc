#include "bindings/compiled/calls.h"

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <utility>
#include <variant>

#include "kernels/layout/strided.h"
#include "kernels/runtime/fork_safe_mutex.h"
#include "kernels/runtime/gpu_runtime.h"
#include "kernels/topology/graph_directory.h"

namespace edgefold::bindings {
namespace {

using internal::Fail;
using internal::FunctionPtr;

// Entries are never changed or removed, so references to them stay valid.
class PublishedOps {
 public:
  using Op = std::variant<FunctionPtr, GraphOp>;

  // Never destroyed: a compiled program may still be running at exit.
  static PublishedOps& Get() {
    static auto* const published = new PublishedOps();
    return *published;
  }

  std::string Add(const std::string& name, const Op& op) {
    const std::scoped_lock lock(internal::ForkSafeMutex<PublishedOps>());
    return ops_.try_emplace(name, op).first->first;
  }

  const Op& Find(std::string_view name) const {
    const std::scoped_lock lock(internal::ForkSafeMutex<PublishedOps>());
    const auto found = ops_.find(name);
    if (found == ops_.end()) {
      Fail("a program that calls edgefold must be traced in the process that ",
           "runs it, but this one has not traced ", name);
    }
    return found->second;
  }

 private:
  std::map<std::string, Op, std::less<>> ops_;
};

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

Graph GraphOf(const CompiledCall& call) {
  return GraphSizes::Decode(call.sizes)
      .Find(Array(At(call.inputs, 0), nullptr));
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
  if (graph.device().is_cpu()) internal::ListAndKeepGraph(graph.topology());
}

void RunGraphOp(const Context& context, const GraphOp& op, CompiledCall call) {
  GraphOp::Arguments arguments{nullptr, {}, call.inputs};
  std::optional<Graph> graph;
  if (op.reads_graph) {
    arguments = {&graph.emplace(GraphOf(call)), {}, call.inputs.subspan(1)};
    call.sizes = call.sizes.subspan(GraphSizes::kLength);
  }
  if (op.makes_graph) arguments.made = GraphSizes::Decode(call.sizes);
  const GraphOp::Results results = op.run(context, arguments);
  size_t next = 0;
  if (results.graph)
    WriteGraph(context, *results.graph, At(call.outputs, next++));
  for (const Array& ids : results.ids)
    WriteIds(context, ids, At(call.outputs, next++));
}

}  // namespace

std::string Publish(const FunctionPtr& function) {
  return PublishedOps::Get().Add(function->Signature(), function);
}

std::string Publish(const GraphOp& op) {
  return PublishedOps::Get().Add(op.name, op);
}

FunctionPtr FindPublished(std::string_view name) {
  const auto* function =
      std::get_if<FunctionPtr>(&PublishedOps::Get().Find(name));
  if (function == nullptr) Fail(name, " works on ids, and has no derivative");
  return *function;
}

void RunCompiledCall(const Context& context, const CompiledCall& call) {
  const PublishedOps::Op& op = PublishedOps::Get().Find(call.name);
  if (const auto* graph_op = std::get_if<GraphOp>(&op)) {
    return RunGraphOp(context, *graph_op, call);
  }
  const internal::Function& function = *std::get<FunctionPtr>(op);
  if (call.inputs.empty()) Fail("a compiled call lacks its graph");
  function.ForwardInto(context,
                       IgnoresGraph(function) ? NoGraph() : GraphOf(call),
                       call.inputs.subspan(1), call.outputs);
}

}  // namespace edgefold::bindings
