// A rank's halo is the nodes of other ranks that have an edge to one of its
// own. Its sources are its own nodes and its halo, here in order of id. Take
// the edges 1 -> 2 and 2 -> 0, and the node data {10, 20, 30}:
//
//   rank 0 owns {0, 1}, has the halo {2}:  Gather({10, 20}) = {10, 20, 30}
//   rank 1 owns {2}, has the halo {1}:     Gather({30})     = {20, 30}

#ifndef EDGEFOLD_KERNELS_MPI_HALO_H_
#define EDGEFOLD_KERNELS_MPI_HALO_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/context.h"
#include "kernels/mpi/communicator.h"
#include "kernels/mpi/transfers.h"
#include "kernels/tensor.h"

namespace edgefold::internal {

// Values grouped by rank: rank r has [offsets[r], offsets[r + 1]).
struct ByRank {
  std::vector<int64_t> offsets;
  std::vector<int64_t> values;

  int64_t Count(int rank) const { return offsets[rank + 1] - offsets[rank]; }
};

// Exchanges the rows of halo nodes between ranks.
class Halo {
 public:
  // `name` must be the same on every rank. `halo_offsets` groups the halo by
  // owner. `wanted` lists, for each peer, this rank's rows in that peer's halo.
  // `source_rows` is as below.
  Halo(mpi::Communicator comm, std::string name,
       std::vector<int64_t> halo_offsets, ByRank wanted,
       std::vector<int64_t> source_rows);

  const mpi::Communicator& communicator() const { return comm_; }
  int64_t num_own() const { return num_own_; }
  int64_t num_sources() const { return std::ssize(source_rows_); }
  // The row among the sources of each own node, and then of each halo node.
  std::span<const int64_t> source_rows() const { return source_rows_; }
  // The id is unique within this process.
  int64_t id() const { return id_; }

  // Fills `sources` with the rows of `own` and those of the halo. The
  // ranks must agree on `purpose`.
  void Gather(std::string_view purpose, const TensorView& own,
              const TensorView& sources, const Context& context) const;

  // The transpose: adds to each own row its copies in other halos, by rank.
  void Scatter(std::string_view purpose, const TensorView& sources,
               const TensorView& own, const Context& context) const;

  // Fetch and Return are Gather and Scatter for the halo rows alone, on
  // contiguous host memory. `meanwhile` runs while the rows travel, and Return
  // adds to `own` only after it has ended.
  using Meanwhile = std::function<void(Transfers&)>;
  void Fetch(std::string_view purpose, const TensorView& own, std::byte* halo,
             const Context& context, const Meanwhile& meanwhile) const;
  void Return(std::string_view purpose, const std::byte* halo,
              const TensorView& own, const Context& context,
              const Meanwhile& meanwhile) const;

 private:
  // Fetch and Return for a halo in which each peer's rows start at the row
  // `starts[peer]` of `halo`.
  void FetchAt(std::string_view purpose, const TensorView& own, std::byte* halo,
               std::span<const int64_t> starts, const Context& context,
               const Meanwhile& meanwhile) const;
  void ReturnAt(std::string_view purpose, const std::byte* halo,
                std::span<const int64_t> starts, const TensorView& own,
                const Context& context, const Meanwhile& meanwhile) const;
  int64_t HaloSize(int peer) const {
    return halo_offsets_[peer + 1] - halo_offsets_[peer];
  }
  void CheckLayouts(const TensorView& own, const TensorView& sources) const;
  // Returns the description on which the ranks of an exchange must agree.
  std::string Describe(std::string_view direction, std::string_view purpose,
                       const TensorView& own) const;
  void AddReturned(const std::byte* returned, const TensorView& own,
                   const Context& context) const;

  mpi::Communicator comm_;
  std::string name_;
  int64_t id_;
  int64_t num_own_;
  std::vector<int64_t> halo_offsets_;
  ByRank wanted_;
  std::vector<int64_t> source_rows_;
  // Where each peer's rows start among the sources. It is empty if some are not
  // consecutive there, and must therefore pass through a buffer.
  std::vector<int64_t> source_starts_;
  // Indices into wanted_.values, ordered by row and then by rank.
  std::vector<int64_t> places_by_row_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MPI_HALO_H_
