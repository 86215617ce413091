// How a compiled program calls the library. XLA and torch.compile pass only
// arrays and constants, so an op goes by name (op_name.h) and a graph as its
// image. While tracing copy_u_sum, for example, Publish(function) gives the
// name. Each run of the program, in this process or any other, passes that to
// RunCompiledCall, with the graph's sizes, the inputs {image, x}, and the
// output.

#ifndef EDGEFOLD_BINDINGS_COMPILED_CALLS_H_
#define EDGEFOLD_BINDINGS_COMPILED_CALLS_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "autograd/function.h"
#include "bindings/compiled/graph_op.h"

namespace edgefold::bindings {

// These keep the op for the life of the process, and return its name.
std::string Publish(const internal::FunctionPtr& function);
std::string Publish(const GraphOp& op);
// A name that this process has not met is parsed, and its op is kept likewise.
internal::FunctionPtr FindFunction(std::string_view name);

// If the op reads a graph, as every Function does, `sizes` starts with that
// graph's GraphSizes and `inputs` with its image. If the op makes a graph,
// `sizes` ends with that one's.
struct CompiledCall {
  std::string_view name;
  std::span<const int64_t> sizes;
  std::span<const TensorView> inputs;
  std::span<const TensorView> outputs;
};

// Whether the op, on a GPU, makes the host wait, and so cannot be captured in a
// CUDA graph.
bool WaitsForGpu(std::string_view name);

void RunCompiledCall(const Context& context, const CompiledCall& call);

}  // namespace edgefold::bindings

#endif  // EDGEFOLD_BINDINGS_COMPILED_CALLS_H_
