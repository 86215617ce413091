#ifndef EDGEFOLD_KERNELS_CUDA_ATTENTION_INPUTS_H_
#define EDGEFOLD_KERNELS_CUDA_ATTENTION_INPUTS_H_

#include <cstdint>

#include "kernels/attention/attention_spec.h"
#include "kernels/cuda/device/dropout.h"
#include "kernels/cuda/device/operands.h"

namespace edgefold::internal::cuda {

// An attention's inputs, for a walk over one CSR.
struct AttentionInputs {
  AttentionInputs(Operands& operands, const AttentionSpec& spec,
                  const ByRole<const TensorView*>& inputs);

  // Points the ids at the CSR that `operands` walks.
  void Regroup(const Operands& operands);

  Packing packing;
  Score score;
  double constant;
  int32_t heads;
  int32_t key_packs;  // Per head; 0 for kGat, whose ends are wide scalars.
  int32_t value_packs;
  Term source;
  Term destination;
  Term values;
  Term weight;  // Wide, as is the bias.
  Term bias;
  const int32_t* edge_ids = nullptr;  // For IdAt.
  DeviceDropout dropout;
};

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_ATTENTION_INPUTS_H_
