#ifndef EDGEFOLD_KERNELS_MPI_OVERLAPPED_SUM_H_
#define EDGEFOLD_KERNELS_MPI_OVERLAPPED_SUM_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/context.h"
#include "kernels/graph.h"
#include "kernels/mpi/halo.h"
#include "kernels/runtime/lazy.h"
#include "kernels/tensor.h"

namespace edgefold::internal {

// Sums source rows, perhaps weighted, over a partition's edges. Edges within
// the rank are summed while the halo travels. Cut edges, whose source is in the
// halo, are summed separately. This also saves Halo::Gather's copy of own rows.
class OverlappedSum {
 public:
  // Overwrites `out` with the sum over a graph. The inputs are the sources'
  // rows and perhaps the edges' weights.
  using Kernel = std::function<void(const Graph& graph,
                                    const std::vector<TensorView>& inputs,
                                    const TensorView& out)>;

  OverlappedSum(Graph local, std::shared_ptr<const Halo> halo)
      : local_(std::move(local)), halo_(std::move(halo)) {}

  const std::shared_ptr<const Halo>& halo() const { return halo_; }

  // inputs[0] and `out`, already checked, have a row for each own node. With
  // `reversed` every edge is turned round, which is the transpose.
  void Run(std::string_view purpose, const Kernel& kernel, bool reversed,
           const std::vector<TensorView>& inputs, const TensorView& out,
           const Context& context) const;

 private:
  struct Split {
    // The uncut edges. They keep their ids, so the weights are read in place.
    Graph within;
    // The edges `cut_edges`, which go from the halo to the nodes `boundary`.
    Graph cut;
    std::vector<int64_t> boundary;
    std::vector<int64_t> cut_edges;
  };
  Split SplitEdges(const Context& context) const;

  Graph local_;
  std::shared_ptr<const Halo> halo_;
  Lazy<Split> split_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MPI_OVERLAPPED_SUM_H_
