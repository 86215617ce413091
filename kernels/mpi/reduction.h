#ifndef EDGEFOLD_KERNELS_MPI_REDUCTION_H_
#define EDGEFOLD_KERNELS_MPI_REDUCTION_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "kernels/dtype.h"
#include "kernels/mpi/collective.h"
#include "kernels/mpi/transfers.h"
#include "kernels/ops.h"
#include "kernels/runtime/memory.h"

namespace edgefold::internal {

// An allreduce of host memory in three steps, so that several can be in flight.
// Each rank reduces one slice, in rank order, and sends the others the result.
// That moves as much data as a ring, and gives every rank the same bits.
class Reduction {
 public:
  // Sends each rank its slice of `in`. `out` may be `in`. Every rank must take
  // the steps of its reductions in the same order.
  Reduction(const Collective& collective, Reducer reducer, DType dtype,
            int64_t count, double divisor, const std::byte* in, std::byte* out);

  void ReduceOwnSlice();
  void Finish() { results_.Wait(); }

 private:
  struct Slice {
    int64_t offset;
    int64_t bytes;
  };
  Slice SliceOf(int rank) const;
  std::byte* TermFrom(int peer) const;

  const Collective& collective_;
  Reducer reducer_;
  DType dtype_;
  int64_t count_;
  double divisor_;
  const std::byte* in_;
  std::byte* out_;
  // Every rank reduces all of a short array, which saves the second round.
  bool is_short_;
  Buffer<std::byte> received_;
  Transfers terms_;
  Transfers results_;
};

// Long reductions are cut into pieces of this many bytes. A rank's slice of a
// piece then fits in the cache, but is still worth a message of its own.
constexpr int64_t ReductionBytes(int ranks) { return int64_t{ranks} << 17; }

// A whole allreduce, of any length.
void ReduceOverRanks(const Collective& collective, Reducer reducer, DType dtype,
                     int64_t count, const std::byte* in, std::byte* out);

// Runs `count` reductions, a few at a time. start(i) must return the i-th, and
// finish(i) is called once that one has ended.
void Pipeline(int64_t count,
              const std::function<std::unique_ptr<Reduction>(int64_t)>& start,
              const std::function<void(int64_t)>& finish);

// The most that Pipeline has in flight.
inline constexpr int64_t kPipelineDepth = 3;

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MPI_REDUCTION_H_
