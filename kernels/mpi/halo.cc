#include "kernels/mpi/halo.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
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

// Returns work that calls copy(first, count) on all `rows` in a few rounds, and
// polls between them so that messages keep moving.
template <class Copy>
Halo::Meanwhile InRounds(const Context& context, int64_t rows,
                         int64_t row_bytes, const Copy& copy) {
  const int64_t round =
      4 * std::max<int64_t>(RowsPerTask(row_bytes), 1) * context.num_threads();
  return [=](Transfers& transfers) {
    for (int64_t done = 0; done < rows; done += round) {
      transfers.Poll();
      copy(done, std::min(round, rows - done));
    }
  };
}

// The first of each group's rows, or nothing unless all groups are consecutive.
std::vector<int64_t> StartsOfGroups(std::span<const int64_t> rows,
                                    std::span<const int64_t> offsets) {
  std::vector<int64_t> starts;
  for (size_t group = 0; group + 1 < offsets.size(); ++group) {
    const int64_t begin = offsets[group];
    const int64_t end = offsets[group + 1];
    starts.push_back(begin < end ? rows[begin] : 0);
    for (int64_t i = begin + 1; i < end; ++i) {
      if (rows[i] != rows[i - 1] + 1) return {};
    }
  }
  return starts;
}

}  // namespace

Halo::Halo(mpi::Communicator comm, std::string name,
           std::vector<int64_t> halo_offsets, ByRank wanted,
           std::vector<int64_t> source_rows)
    : comm_(std::move(comm)),
      name_(std::move(name)),
      num_own_(std::ssize(source_rows) - halo_offsets.back()),
      halo_offsets_(std::move(halo_offsets)),
      wanted_(std::move(wanted)),
      source_rows_(std::move(source_rows)),
      source_starts_(StartsOfGroups(std::span(source_rows_).subspan(num_own_),
                                    halo_offsets_)),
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
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  Buffer<std::byte> halo;
  CheckBeforeCollective(comm_, [&] {
    CheckLayouts(own, sources);
    from = staging.Read(own);
    to = staging.Write(sources);
    if (source_starts_.empty()) {
      halo = AllocateBytes(halo_offsets_.back(), RowBytes(own));
    }
  });
  const int64_t row = RowBytes(own);
  const TensorView staged(const_cast<std::byte*>(from), own.dtype(),
                          own.shape());
  const Meanwhile copy_own =
      InRounds(context, num_own_, row, [&](int64_t first, int64_t count) {
        UnpackRows(context, from + first * row, row,
                   source_rows().subspan(first, count), to);
      });
  if (source_starts_.empty()) {
    Fetch(purpose, staged, halo.get(), context, copy_own);
    UnpackRows(context, halo.get(), row, source_rows().subspan(num_own_), to);
  } else {
    FetchAt(purpose, staged, to, source_starts_, context, copy_own);
  }
  staging.Commit();
}

void Halo::Scatter(std::string_view purpose, const TensorView& sources,
                   const TensorView& own, const Context& context) const {
  HostStaging staging(context);
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  Buffer<std::byte> halo;
  CheckBeforeCollective(comm_, [&] {
    CheckLayouts(own, sources);
    from = staging.Read(sources);
    to = staging.Write(own);
    if (source_starts_.empty()) {
      halo = AllocateBytes(halo_offsets_.back(), RowBytes(own));
      PackRows(context, from, RowBytes(own), source_rows().subspan(num_own_),
               halo.get());
    }
  });
  const int64_t row = RowBytes(own);
  const TensorView staged(to, own.dtype(), own.shape());
  const Meanwhile copy_own =
      InRounds(context, num_own_, row, [&](int64_t first, int64_t count) {
        PackRows(context, from, row, source_rows().subspan(first, count),
                 to + first * row);
      });
  if (source_starts_.empty()) {
    Return(purpose, halo.get(), staged, context, copy_own);
  } else {
    ReturnAt(purpose, from, source_starts_, staged, context, copy_own);
  }
  staging.Commit();
}

void Halo::Fetch(std::string_view purpose, const TensorView& own,
                 std::byte* halo, const Context& context,
                 const Meanwhile& meanwhile) const {
  FetchAt(purpose, own, halo, halo_offsets_, context, meanwhile);
}

void Halo::Return(std::string_view purpose, const std::byte* halo,
                  const TensorView& own, const Context& context,
                  const Meanwhile& meanwhile) const {
  ReturnAt(purpose, halo, halo_offsets_, own, context, meanwhile);
}

void Halo::FetchAt(std::string_view purpose, const TensorView& own,
                   std::byte* halo, std::span<const int64_t> starts,
                   const Context& context, const Meanwhile& meanwhile) const {
  const int64_t row = RowBytes(own);
  const Buffer<std::byte> packed = CheckBeforeCollective(
      comm_, [&] { return AllocateBytes(std::ssize(wanted_.values), row); });
  PackRows(context, own.data(), row, wanted_.values, packed.get());

  const Collective collective(comm_, Describe("exchange", purpose, own));
  Transfers transfers(collective.channel());
  for (int peer = 0; peer < collective.size(); ++peer) {
    transfers.Receive(peer, halo + starts[peer] * row, HaloSize(peer) * row);
    transfers.Send(peer, packed.get() + wanted_.offsets[peer] * row,
                   wanted_.Count(peer) * row);
  }
  meanwhile(transfers);
  transfers.Wait();
}

void Halo::ReturnAt(std::string_view purpose, const std::byte* halo,
                    std::span<const int64_t> starts, const TensorView& own,
                    const Context& context, const Meanwhile& meanwhile) const {
  const int64_t row = RowBytes(own);
  const Buffer<std::byte> returned = CheckBeforeCollective(
      comm_, [&] { return AllocateBytes(std::ssize(wanted_.values), row); });

  const Collective collective(comm_,
                              Describe("reverse exchange", purpose, own));
  Transfers transfers(collective.channel());
  for (int peer = 0; peer < collective.size(); ++peer) {
    transfers.Receive(peer, returned.get() + wanted_.offsets[peer] * row,
                      wanted_.Count(peer) * row);
    transfers.Send(peer, halo + starts[peer] * row, HaloSize(peer) * row);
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
