#include "kernels/cuda/fold/run_pass.h"

#include "kernels/cuda/fold/generated/run.h"
#include "kernels/cuda/fold/interpreted/interpret.h"
#include "kernels/runtime/gpu_runtime.h"

namespace edgefold::internal::cuda {

void RunPass(const Queue& queue, const Topology& graph, const Pass& pass,
             const PassArguments& arguments) {
  const bool is_generated = TryGenerated(queue, graph, pass, arguments);
  if (!is_generated) Interpret(queue, graph, pass, arguments);
  if (!queue.is_rehearsal())
    ++(is_generated ? gpu_routes.generated_passes
                    : gpu_routes.interpreted_passes);
}

}  // namespace edgefold::internal::cuda
