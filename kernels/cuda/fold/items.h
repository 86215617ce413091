#ifndef EDGEFOLD_KERNELS_CUDA_FOLD_ITEMS_H_
#define EDGEFOLD_KERNELS_CUDA_FOLD_ITEMS_H_

#include <cstdint>
#include <vector>

#include "kernels/array.h"
#include "kernels/cuda/device/queue.h"
#include "kernels/cuda/device/views.h"
#include "kernels/cuda/fold/row_finder.h"
#include "kernels/message/pass.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cuda {

// The items of one run of a pass, in the order in which they are walked.
class Items {
 public:
  Items(const Queue& queue, const Topology& graph, const Pass& pass,
        const PassArguments& arguments);

  // `edges` counts the items. Those after the last row are padding. If the
  // items are neither edges nor in rows, `offsets` is null.
  const Rows& rows() const { return rows_; }
  // Finds the item itself, such as an edge's id.
  const RowFinder& own() const { return own_; }
  const std::vector<RowFinder>& by_lookup() const { return by_lookup_; }

 private:
  void GroupByTable(const IndexArray& map, int64_t num_rows);
  const int32_t* Upload(IndexView ids, int64_t size);

  const Queue& queue_;
  Rows rows_{};
  RowFinder own_;
  std::vector<RowFinder> by_lookup_;
  std::vector<Array> kept_;
};

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_FOLD_ITEMS_H_
