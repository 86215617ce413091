#ifndef EDGEFOLD_KERNELS_CPU_FOLD_RUN_PASS_H_
#define EDGEFOLD_KERNELS_CPU_FOLD_RUN_PASS_H_

#include "kernels/context.h"
#include "kernels/message/pass.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cpu {

// DeviceKernels describes it. Its arguments have been checked.
void RunPass(const Context& context, const Topology& topology, const Pass& pass,
             const PassArguments& arguments);

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_FOLD_RUN_PASS_H_
