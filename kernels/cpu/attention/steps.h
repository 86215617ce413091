#ifndef EDGEFOLD_KERNELS_CPU_ATTENTION_STEPS_H_
#define EDGEFOLD_KERNELS_CPU_ATTENTION_STEPS_H_

#include <optional>

#include "kernels/array.h"
#include "kernels/attention/attention_spec.h"
#include "kernels/attention/dropout.h"
#include "kernels/cpu/attention/row_pass.h"

namespace edgefold::internal::cpu {

// An attention's inputs, in layouts that kernels can read. Feature vectors have
// the result's type; per-head scalars and GATv2's weight are wide.
class AttentionInputs {
 public:
  AttentionInputs(const Context& context, const AttentionSpec& spec,
                  const ByRole<const TensorView*>& inputs);

  const AttentionSpec& spec() const { return spec_; }
  DType dtype() const { return spec_.out().dtype; }
  // Returns null if the call has no such input.
  const Array* operator[](Role role) const {
    const std::optional<Array>& array = arrays_[role];
    return array ? &*array : nullptr;
  }
  const Dropout* dropout() const { return dropout_ ? &*dropout_ : nullptr; }

  RowPass PassBy(const Context& context, const Topology& topology, Axis axis,
                 int buffers) const;

 private:
  const AttentionSpec& spec_;
  ByRole<std::optional<Array>> arrays_;
  std::optional<Dropout> dropout_;
};

// The steps of the forward pass that the backward passes repeat.
class AttentionSteps {
 public:
  AttentionSteps(const AttentionInputs& inputs, const RowPass& pass);

  const Term& operator[](Role role) const { return terms_[role]; }

  // The scores include the bias.
  void WriteScores(EdgeBuffer& scores) const;
  // Writes source + destination, which is leaky_relu's argument for kGat.
  void AddEnds(EdgeBuffer& sums) const;
  // Returns false, and writes nothing, if the attention has no dropout.
  bool DrawDropout(EdgeBuffer& factors) const;

 private:
  const AttentionInputs& inputs_;
  ByRole<Term> terms_;
  IndexView edges_;
};

// Sums rows of (heads, width) features over a task's edges, each head weighted
// by its value in the buffer. A weight of 0 adds nothing, even if the features
// are NaN or infinite.
void SumWeighted(const RowPass& pass, const RowPass::Task& task,
                 const Term& features, int64_t width, const EdgeBuffer& weights,
                 const Sink& out);

// The kPerHead message that SumWeighted sums.
Message PerHeadMessageOf(const Term& features, int64_t heads, int64_t width,
                         const EdgeBuffer& weights);

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_ATTENTION_STEPS_H_
