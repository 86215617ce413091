#include "kernels/launch/device_kernels.h"

#include "kernels/cpu/attention/attention.h"
#include "kernels/cpu/fold/run_pass.h"
#include "kernels/cpu/reduce/evaluate.h"

namespace edgefold::internal {

const DeviceKernels& KernelsOn(const Graph& graph) {
  static constexpr DeviceKernels kCpu = {
      .evaluate = cpu::Evaluate,
      .multiply_other_messages = cpu::MultiplyOtherMessages,
      .run_pass = cpu::RunPass,
      .softmax = cpu::Softmax,
      .softmax_derivative = cpu::SoftmaxDerivative,
      .attend = cpu::Attend,
      .attend_backward = cpu::AttendBackward};
  return graph.device().is_cpu() ? kCpu : Gpu<DeviceKernels>();
}

}  // namespace edgefold::internal
