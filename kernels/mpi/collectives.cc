#include "kernels/mpi/collectives.h"

#include <algorithm>
#include <cstddef>

#include "kernels/errors.h"
#include "kernels/layout/strided.h"
#include "kernels/mpi/collective.h"
#include "kernels/mpi/combine.h"
#include "kernels/mpi/host_staging.h"
#include "kernels/mpi/reduction.h"

namespace edgefold {
namespace internal {
namespace {

void CheckOutput(const TensorView& x, const TensorView& out) {
  if (out.shape() != x.shape() || out.dtype() != x.dtype()) {
    Fail("out must be ", LayoutString(x.dtype(), x.shape()), ", but is ",
         LayoutString(out.dtype(), out.shape()));
  }
  CheckWritable(out, "out");
  const bool in_place = out.data() == x.data() && out.strides() == x.strides();
  if (!in_place && Overlap(out, x)) {
    Fail("out must be x itself or share no memory with it, but overlaps it");
  }
}

// Runs body(collective, in, out, bytes) on host memory, once all have agreed.
void RunOnHost(const mpi::Communicator& comm, std::string_view description,
               const TensorView& x, const TensorView& out,
               const Context& context, const auto& check, const auto& body) {
  HostStaging staging(context);
  const auto [from, to] = CheckBeforeCollective(comm, [&] {
    check();
    CheckOutput(x, out);
    return std::pair(staging.Read(x), staging.Write(out));
  });
  body(Collective(comm, Concat(description, " of ",
                               LayoutString(x.dtype(), x.shape()))),
       from, to, x.size() * x.dtype().size());
  staging.Commit();
}

std::string_view NameOf(Reducer reducer) {
  if (reducer == Reducer::kSum) return "sum";
  if (reducer == Reducer::kMean) return "mean";
  return reducer == Reducer::kMax ? "max" : "min";
}

}  // namespace

void Allreduce(const mpi::Communicator& comm, std::string_view purpose,
               Reducer reducer, const TensorView& x, const TensorView& out,
               const Context& context) {
  RunOnHost(
      comm, Concat(purpose, ": ", NameOf(reducer)), x, out, context,
      [&] { CheckCombinable(reducer, x.dtype()); },
      [&](const Collective& collective, const std::byte* from, std::byte* to,
          int64_t /*bytes*/) {
        ReduceOverRanks(collective, reducer, x.dtype(), x.size(), from, to);
      });
}

void Broadcast(const mpi::Communicator& comm, std::string_view purpose,
               int root, const TensorView& x, const TensorView& out,
               const Context& context) {
  RunOnHost(
      comm, Concat(purpose, ": rank ", root, "'s copy"), x, out, context,
      [&] { CheckRoot(comm, root); },
      [&](const Collective& collective, const std::byte* from, std::byte* to,
          int64_t bytes) {
        if (comm.rank() == root && from != to) std::copy_n(from, bytes, to);
        Transfers transfers(collective.channel());
        transfers.Broadcast(root, to, bytes);
        transfers.Wait();
      });
}

void SumToRoot(const mpi::Communicator& comm, std::string_view purpose,
               int root, const TensorView& x, const TensorView& out,
               const Context& context) {
  RunOnHost(
      comm, Concat(purpose, ": sum on rank ", root), x, out, context,
      [&] { CheckCombinable(Reducer::kSum, x.dtype()); },
      [&](const Collective& collective, const std::byte* from, std::byte* to,
          int64_t bytes) {
        ReduceOverRanks(collective, Reducer::kSum, x.dtype(), x.size(), from,
                        to);
        if (comm.rank() != root) std::fill_n(to, bytes, std::byte{0});
      });
}

void CheckRoot(const mpi::Communicator& comm, int root) {
  if (root < 0 || root >= comm.size()) {
    Fail("root must be from 0 to ", comm.size() - 1, ", but is ", root);
  }
}

}  // namespace internal

namespace mpi {

void Allreduce(const Communicator& comm, Reducer reducer, const TensorView& x,
               const TensorView& out, const Context& context) {
  internal::Allreduce(comm, "allreduce", reducer, x, out, context);
}

void Broadcast(const Communicator& comm, int root, const TensorView& x,
               const TensorView& out, const Context& context) {
  internal::Broadcast(comm, "broadcast", root, x, out, context);
}

}  // namespace mpi
}  // namespace edgefold
