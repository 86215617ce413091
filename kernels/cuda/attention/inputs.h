#ifndef EDGEFOLD_KERNELS_CUDA_ATTENTION_INPUTS_H_
#define EDGEFOLD_KERNELS_CUDA_ATTENTION_INPUTS_H_

#include <cstdint>

#include "kernels/attention/attention_spec.h"
#include "kernels/attention/dropout.h"
#include "kernels/cuda/device/operands.h"

namespace edgefold::internal::cuda {

// A dropout whose seed is read on the GPU, if that is where it is.
struct DeviceDropout {
  // Without a seed, it drops nothing.
  DeviceDropout(double rate, const TensorView* given);

  EDGEFOLD_ANYWHERE Dropout Seeded() const {
    Dropout seeded = dropout;
    if (seed.is_set()) seeded.Seed(seed);
    return seeded;
  }

  Dropout dropout;
  SeedView seed;
  bool drops;
};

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
  const int32_t* edge_ids = nullptr;
  DeviceDropout dropout;
};

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_ATTENTION_INPUTS_H_
