#ifndef EDGEFOLD_KERNELS_CPU_ATTENTION_STEPS_H_
#define EDGEFOLD_KERNELS_CPU_ATTENTION_STEPS_H_

#include <optional>

#include "kernels/array.h"
#include "kernels/attention/attention_spec.h"
#include "kernels/attention/dropout.h"
#include "kernels/cpu/attention/row_pass.h"

namespace edgefold::internal::cpu {

// An attention's inputs, staged. Rows of features have the result's type, and
// whatever has one value for each head, or is a weight, is wide.
class AttentionInputs {
 public:
  AttentionInputs(const Context& context, const AttentionSpec& spec,
                  const ByRole<const TensorView*>& inputs);

  const AttentionSpec& spec() const { return spec_; }
  DType dtype() const { return spec_.out().dtype; }
  // Null for one that the call lacks.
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

// The steps that the forward pass takes, and that the backward passes take
// again.
class AttentionSteps {
 public:
  AttentionSteps(const AttentionInputs& inputs, const RowPass& pass);

  const Term& operator[](Role role) const { return terms_[role]; }

  // With the bias.
  void WriteScores(EdgeBuffer& scores) const;
  // For kGat: the argument of leaky_relu.
  void AddEnds(EdgeBuffer& sums) const;
  // Returns false, and writes nothing, without dropout.
  bool DrawDropout(EdgeBuffer& factors) const;

 private:
  const AttentionInputs& inputs_;
  ByRole<Term> terms_;
  IndexView edges_;
};

// Sums rows of (heads, width) features over a task's edges, each head weighted
// by its value in the buffer.
void SumWeighted(const RowPass& pass, const RowPass::Task& task,
                 const Term& features, int64_t width, const EdgeBuffer& weights,
                 const Sink& out);

// The message of that sum, as kPerHead.
Message PerHeadMessageOf(const Term& features, int64_t heads, int64_t width,
                         const EdgeBuffer& weights);

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_ATTENTION_STEPS_H_
