#include "kernels/mpi/local_part.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/errors.h"
#include "kernels/mpi/rows.h"
#include "kernels/mpi/transfers.h"

namespace edgefold::internal {
namespace {

Array Freeze(std::vector<int64_t> ids) {
  const auto kept = std::make_shared<std::vector<int64_t>>(std::move(ids));
  return {TensorView(*kept), kept};
}

// The sources that other ranks own, in ascending order.
ByRank FindHalo(const OwnEdges& edges, int64_t first, int64_t end) {
  ByRank halo;
  for (const int64_t node : edges.src) {
    if (node < first || node >= end) halo.values.push_back(node);
  }
  halo.values = Distinct(std::move(halo.values));
  for (const int64_t bound : edges.bounds) {
    halo.offsets.push_back(std::ranges::lower_bound(halo.values, bound) -
                           halo.values.begin());
  }
  return halo;
}

// Summing the cut edges separately saves a copy of all rows, but costs a pass
// over the rows that they end at. It pays if those are at most half of all
// rows. In `edges`, the own nodes must be numbered first, from 0.
bool OverlapPays(const Collective& collective, const OwnEdges& edges,
                 int64_t num_own) {
  std::vector<bool> is_boundary(num_own);
  for (size_t i = 0; i < edges.src.size(); ++i) {
    if (edges.src[i] >= num_own) is_boundary[edges.dst[i]] = true;
  }
  const std::vector<int64_t> counts = collective.AllGather<int64_t>(
      std::count(is_boundary.begin(), is_boundary.end(), true));
  return 2 * std::reduce(counts.begin(), counts.end()) <= edges.bounds.back();
}

// The row of each of `sources` in the local graph.
std::vector<int64_t> SourceRows(const std::vector<int64_t>& sources,
                                SourceOrder order) {
  std::vector<int64_t> rows(sources.size());
  std::iota(rows.begin(), rows.end(), 0);
  if (order == SourceOrder::kOwnFirst) return rows;
  std::vector<int64_t> sorted = rows;
  std::ranges::stable_sort(sorted, {}, [&](int64_t i) { return sources[i]; });
  for (int64_t row = 0; row < std::ssize(rows); ++row) rows[sorted[row]] = row;
  return rows;
}

}  // namespace

ByRank AllToAll(const Collective& collective, const ByRank& outgoing) {
  constexpr int64_t kBytes = sizeof(int64_t);
  const int ranks = collective.size();
  std::vector<int64_t> counts(ranks);
  for (int peer = 0; peer < ranks; ++peer) counts[peer] = outgoing.Count(peer);
  ByRank incoming{std::vector<int64_t>(ranks + 1), {}};
  Transfers transfers(collective.channel());
  transfers.AllToAll(counts.data(), &incoming.offsets[1], kBytes);
  transfers.Wait();
  std::partial_sum(incoming.offsets.begin(), incoming.offsets.end(),
                   incoming.offsets.begin());
  incoming.values.resize(incoming.offsets.back());
  for (int peer = 0; peer < ranks; ++peer) {
    const int64_t* from = outgoing.values.data() + outgoing.offsets[peer];
    int64_t* to = incoming.values.data() + incoming.offsets[peer];
    if (peer == collective.rank()) {
      std::copy_n(from, counts[peer], to);
    } else {
      transfers.Receive(peer, to, incoming.Count(peer) * kBytes);
      transfers.Send(peer, from, counts[peer] * kBytes);
    }
  }
  transfers.Wait();
  return incoming;
}

LocalPart BuildLocalPart(const mpi::Communicator& comm,
                         const Collective& collective, OwnEdges edges,
                         SourceOrder order, const Context& context) {
  const int64_t first = edges.bounds[collective.rank()];
  const int64_t end = edges.bounds[collective.rank() + 1];
  const int64_t num_own = end - first;
  ByRank halo = FindHalo(edges, first, end);
  ByRank wanted = AllToAll(collective, halo);
  for (int64_t& node : wanted.values) node -= first;

  std::vector<int64_t> degrees(num_own + halo.values.size());
  for (int64_t& node : edges.dst) node -= first;
  for (int64_t& node : edges.src) {
    node = node >= first && node < end
               ? node - first
               : num_own + (std::ranges::lower_bound(halo.values, node) -
                            halo.values.begin());
    ++degrees[node];
  }
  const ByRank elsewhere = AllToAll(
      collective, {halo.offsets, {degrees.begin() + num_own, degrees.end()}});
  degrees.resize(num_own);
  for (size_t i = 0; i < wanted.values.size(); ++i) {
    degrees[wanted.values[i]] += elsewhere.values[i];
  }

  std::vector<int64_t> sources(num_own);
  std::iota(sources.begin(), sources.end(), first);
  sources.insert(sources.end(), halo.values.begin(), halo.values.end());
  if (!edges.original_ids.empty()) {
    for (int64_t& node : sources) node = edges.original_ids[node];
  }
  const bool overlap_pays = OverlapPays(collective, edges, num_own);

  std::vector<int64_t> rows = SourceRows(sources, order);
  for (int64_t& node : edges.src) node = rows[node];
  std::vector<int64_t> source_ids(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) source_ids[rows[i]] = sources[i];
  sources.resize(num_own);
  sources.shrink_to_fit();
  LocalPart part{
      Graph::FromEdges(edges.src, edges.dst, std::ssize(rows), num_own,
                       context),
      Freeze(std::move(sources)),
      Freeze(std::move(edges.edge_ids)),
      Freeze(std::move(source_ids)),
      Freeze(std::move(degrees)),
      std::make_shared<Halo>(
          comm, Concat("partition ", collective.channel().NextSerial()),
          std::move(halo.offsets), std::move(wanted), std::move(rows)),
      nullptr};
  if (overlap_pays) {
    part.overlapped_sum =
        std::make_shared<OverlappedSum>(part.graph, part.halo);
  }
  return part;
}

}  // namespace edgefold::internal
