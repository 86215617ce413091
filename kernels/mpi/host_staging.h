#ifndef EDGEFOLD_KERNELS_MPI_HOST_STAGING_H_
#define EDGEFOLD_KERNELS_MPI_HOST_STAGING_H_

#include <cstddef>
#include <utility>
#include <vector>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/tensor.h"

namespace edgefold::internal {

// The only way in which MPI code reaches an operand's memory. It gives
// row-major, aligned host memory: the operand's own where that will do, else a
// copy that lives as long as this does. Copies from and to a GPU go on the
// context's stream, and are waited for.
class HostStaging {
 public:
  explicit HostStaging(const Context& context) : context_(context) {}

  const std::byte* Read(const TensorView& view);
  // Returns uninitialised memory. It reaches `view` by Commit at the latest.
  std::byte* Write(const TensorView& view);
  void Commit();

 private:
  const Context& context_;
  std::vector<Array> inputs_;
  std::vector<std::pair<Array, TensorView>> outputs_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MPI_HOST_STAGING_H_
