#ifndef EDGEFOLD_KERNELS_CPU_REDUCE_OPERANDS_H_
#define EDGEFOLD_KERNELS_CPU_REDUCE_OPERANDS_H_

#include <span>
#include <vector>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/cpu/simd/message.h"
#include "kernels/message/chain.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cpu {

// The order in which a kernel visits the edges: that of a CSR, or by edge id.
struct EdgeOrder {
  IndexView Ids(const Context& context, Axis axis) const {
    return by_edge ? csr.IdsByEdge(context, topology.Stored(axis))
                   : topology.Ids(context, csr, axis);
  }
  // The axis whose rows are read one after another.
  Axis rows() const { return by_edge ? Axis::kEdge : topology.RowsOf(csr); }

  const Topology& topology;
  const Csr& csr;
  bool by_edge = false;
};

// A chain's inputs as the terms of a message: in a type and a layout that the
// kernels read, with its factor and its averaging turned into terms.
class Operands {
 public:
  // The terms are indexed by position in `order`. Averaging is left to the
  // reduction if the output's rows are destinations.
  Operands(const Context& context, const EdgeOrder& order, const Chain& chain,
           std::span<const TensorView> inputs);

  // The element type of the kernels that can read the terms.
  DType dtype() const { return dtype_; }
  const std::vector<Term>& terms() const { return terms_; }

 private:
  void Append(Array array, IndexView rows, const Shape* features, Op op);
  void Average(const Context& context, const EdgeOrder& order,
               const Chain& chain, std::span<const TensorView> inputs);

  DType dtype_;
  std::vector<Term> terms_;
  std::vector<Array> arrays_;  // Keeps the terms' memory alive.
};

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_REDUCE_OPERANDS_H_
