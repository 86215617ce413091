#ifndef EDGEFOLD_AUTOGRAD_MPI_GRADIENT_REDUCER_H_
#define EDGEFOLD_AUTOGRAD_MPI_GRADIENT_REDUCER_H_

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/mpi/communicator.h"
#include "kernels/ops.h"
#include "kernels/tensor.h"

namespace edgefold::mpi {

// Reduces a model's gradients over ranks, so that each ends with the same bits.
// They are packed into buckets, several of which are in flight at once.
class GradientReducer {
 public:
  // A floating or complex gradient for each parameter, in the same order on
  // every rank. One that this rank lacks counts as zero.
  using Gradients = std::span<const std::optional<TensorView>>;
  using Results = std::vector<std::optional<Array>>;

  // `reducer` is kSum, or kMean to divide by the sum of the ranks' weights. The
  // ranks must also agree on `model`, which may name the parameters.
  explicit GradientReducer(Communicator comm, Reducer reducer = Reducer::kMean,
                           std::string model = "")
      : comm_(std::move(comm)), reducer_(reducer), model_(std::move(model)) {}

  // Collective. This rank's gradients are multiplied by `weight`. There is a
  // result for each parameter that has a gradient on any rank. It is on the
  // device of this rank's gradient, or on the host if this rank has none.
  Results Reduce(Gradients gradients, double weight = 1,
                 const Context& context = {}) const;

  // Like Reduce, but overwrites the gradients, which must not share memory.
  // There are results only for the gradients that this rank lacks.
  Results ReduceInPlace(Gradients gradients, double weight = 1,
                        const Context& context = {}) const;

 private:
  Results Run(Gradients gradients, double weight, bool in_place,
              const Context& context) const;

  Communicator comm_;
  Reducer reducer_;
  std::string model_;
};

}  // namespace edgefold::mpi

#endif  // EDGEFOLD_AUTOGRAD_MPI_GRADIENT_REDUCER_H_
