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

// A sum of source rows, perhaps weighted, over a partition's edges. The edges
// within the rank are summed while the halo travels, and the cut ones apart.
// That also spares the copy of the rank's own rows that Halo::Gather makes.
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
    // Keeps every edge's id, so that it reads the weights in place.
    Graph within;
    // From the halo to `boundary`, with the edges `cut_edges`.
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
