#include "kernels/mpi/halo.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <numeric>
#include <utility>

#include "kernels/errors.h"
#include "kernels/mpi/collective.h"
#include "kernels/mpi/combine.h"
#include "kernels/mpi/host_staging.h"
#include "kernels/mpi/rows.h"
#include "kernels/runtime/memory.h"

namespace edgefold::internal {
namespace {

// Returns work that copies `bytes`, and polls so that messages keep moving.
Halo::Meanwhile Copying(const Context& context, const std::byte* from,
                        int64_t bytes, std::byte* to) {
  return [=, &context](Transfers& transfers) {
    const int64_t round = 4 * kBytesPerCopyTask * context.num_threads();
    for (int64_t done = 0; done < bytes; done += round) {
      transfers.Poll();
      context.ParallelRanges(std::min(round, bytes - done), kBytesPerCopyTask,
                             [&](int64_t begin, int64_t end) {
                               std::memcpy(to + done + begin,
                                           from + done + begin, end - begin);
                             });
    }
  };
}

}  // namespace

Halo::Halo(mpi::Communicator comm, std::string name, int64_t num_own,
           std::vector<int64_t> halo_offsets, ByRank wanted)
    : comm_(std::move(comm)),
      name_(std::move(name)),
      num_own_(num_own),
      halo_offsets_(std::move(halo_offsets)),
      wanted_(std::move(wanted)),
      places_by_row_(wanted_.values.size()) {
  static std::atomic<int64_t> count = 0;
  id_ = count++;
  std::iota(places_by_row_.begin(), places_by_row_.end(), 0);
  std::ranges::stable_sort(
      places_by_row_, {}, [&](int64_t place) { return wanted_.values[place]; });
}

void Halo::CheckLayouts(const TensorView& own,
                        const TensorView& sources) const {
  CheckFeatureType(own.dtype(), "node data");
  if (own.ndim() == 0 || own.shape()[0] != num_own_) {
    Fail("node data must have ", num_own_, " rows, one for each node that ",
         "this rank owns, but has shape ", ShapeString(own.shape()));
  }
  Shape shape = own.shape();
  shape[0] = num_sources();
  if (sources.shape() != shape || sources.dtype() != own.dtype()) {
    Fail("source data must be ", LayoutString(own.dtype(), shape), ", but is ",
         LayoutString(sources.dtype(), sources.shape()));
  }
}

std::string Halo::Describe(std::string_view direction, std::string_view purpose,
                           const TensorView& own) const {
  const Shape features(own.shape().begin() + 1, own.shape().end());
  return Concat(direction, " of rows of ", LayoutString(own.dtype(), features),
                " on ", name_, " for ", purpose);
}

void Halo::Gather(std::string_view purpose, const TensorView& own,
                  const TensorView& sources, const Context& context) const {
  HostStaging staging(context);
  const auto [from, to] = CheckBeforeCollective(comm_, [&] {
    CheckLayouts(own, sources);
    return std::pair(staging.Read(own), staging.Write(sources));
  });
  const int64_t bytes = num_own_ * RowBytes(own);
  Fetch(purpose, {const_cast<std::byte*>(from), own.dtype(), own.shape()},
        to + bytes, context, Copying(context, from, bytes, to));
  staging.Commit();
}

void Halo::Scatter(std::string_view purpose, const TensorView& sources,
                   const TensorView& own, const Context& context) const {
  HostStaging staging(context);
  const auto [from, to] = CheckBeforeCollective(comm_, [&] {
    CheckLayouts(own, sources);
    return std::pair(staging.Read(sources), staging.Write(own));
  });
  const int64_t bytes = num_own_ * RowBytes(own);
  Return(purpose, from + bytes, {to, own.dtype(), own.shape()}, context,
         Copying(context, from, bytes, to));
  staging.Commit();
}

void Halo::Fetch(std::string_view purpose, const TensorView& own,
                 std::byte* halo, const Context& context,
                 const Meanwhile& meanwhile) const {
  const int64_t row = RowBytes(own);
  const Buffer<std::byte> packed = CheckBeforeCollective(
      comm_, [&] { return AllocateBytes(std::ssize(wanted_.values), row); });
  PackRows(context, own.data(), row, wanted_.values, packed.get());

  const Collective collective(comm_, Describe("exchange", purpose, own));
  Transfers transfers(collective.channel());
  for (int peer = 0; peer < collective.size(); ++peer) {
    transfers.Receive(peer, halo + halo_offsets_[peer] * row,
                      (halo_offsets_[peer + 1] - halo_offsets_[peer]) * row);
    transfers.Send(peer, packed.get() + wanted_.offsets[peer] * row,
                   wanted_.Count(peer) * row);
  }
  meanwhile(transfers);
  transfers.Wait();
}

void Halo::Return(std::string_view purpose, const std::byte* halo,
                  const TensorView& own, const Context& context,
                  const Meanwhile& meanwhile) const {
  const int64_t row = RowBytes(own);
  const Buffer<std::byte> returned = CheckBeforeCollective(
      comm_, [&] { return AllocateBytes(std::ssize(wanted_.values), row); });

  const Collective collective(comm_,
                              Describe("reverse exchange", purpose, own));
  Transfers transfers(collective.channel());
  for (int peer = 0; peer < collective.size(); ++peer) {
    transfers.Receive(peer, returned.get() + wanted_.offsets[peer] * row,
                      wanted_.Count(peer) * row);
    transfers.Send(peer, halo + halo_offsets_[peer] * row,
                   (halo_offsets_[peer + 1] - halo_offsets_[peer]) * row);
  }
  meanwhile(transfers);
  transfers.Wait();
  AddReturned(returned.get(), own, context);
}

void Halo::AddReturned(const std::byte* returned, const TensorView& own,
                       const Context& context) const {
  const int64_t row = RowBytes(own);
  const auto node_at = [&](int64_t place) { return wanted_.values[place]; };
  const auto last = places_by_row_.end();
  context.ParallelRanges(
      num_own_, RowsPerTask(row), [&](int64_t begin, int64_t end) {
        std::vector<const std::byte*> terms;
        auto next =
            std::ranges::lower_bound(places_by_row_, begin, {}, node_at);
        while (next != last && node_at(*next) < end) {
          const int64_t node = node_at(*next);
          std::byte* total = own.data() + node * row;
          terms.assign(1, total);
          for (; next != last && node_at(*next) == node; ++next) {
            terms.push_back(returned + *next * row);
          }
          Combine(Reducer::kSum, own.dtype(), terms, row / own.dtype().size(),
                  1, total);
        }
      });
}

}  // namespace edgefold::internal
