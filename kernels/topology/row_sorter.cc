#include "kernels/topology/row_sorter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>

namespace edgefold::internal {
namespace {

constexpr int kPlaceBits = 6;
constexpr int kMostCounted = 48;
constexpr int kDigitBits = 8;

// A vector of four lanes, which every supported processor has.
using Lanes = int32_t __attribute__((vector_size(16)));

}  // namespace

RowSorter::RowSorter(IndexArray& sources, IndexArray& edges,
                     int64_t num_sources)
    : sources_(sources),
      edges_(edges),
      source_bits_(static_cast<int>(std::bit_width(
          static_cast<uint64_t>(std::max<int64_t>(num_sources - 1, 0))))) {}

void RowSorter::Sort(int64_t begin, int64_t end) {
  if (sources_.narrow() == nullptr || edges_.narrow() == nullptr) {
    return ByComparison(begin, end);
  }
  int32_t* sources = sources_.narrow() + begin;
  int32_t* edges = edges_.narrow() + begin;
  const int64_t count = end - begin;
  if (std::is_sorted(sources, sources + count)) return;
  if (count > kMostCounted) {
    ByDigits(sources, edges, count);
  } else if (source_bits_ + kPlaceBits < 32) {
    ByCounting(sources, edges, static_cast<int>(count));
  } else {
    ByComparison(begin, end);
  }
}

// An edge's new index is the number of smaller keys. A key is the source
// followed by the edge's old index, so no two keys are equal.
void RowSorter::ByCounting(int32_t* sources, int32_t* edges, int count) {
  constexpr int kBlock = 16;
  static_assert(kMostCounted % kBlock == 0 && kMostCounted <= 1 << kPlaceBits);
  int32_t keys[kMostCounted] = {};
  int32_t old_edges[kMostCounted];
  for (int i = 0; i < count; ++i) {
    keys[i] = sources[i] << kPlaceBits | i;
    old_edges[i] = edges[i];
  }
  for (int first = 0; first < count; first += kBlock) {
    Lanes own[kBlock / 4];
    Lanes smaller[kBlock / 4] = {};
    std::memcpy(own, keys + first, sizeof(own));
    for (int other = 0; other < count; ++other) {
#pragma GCC unroll 4
      for (int v = 0; v < kBlock / 4; ++v) smaller[v] -= own[v] > keys[other];
    }
    int32_t places[kBlock];
    std::memcpy(places, smaller, sizeof(places));
    for (int i = first; i < std::min(count, first + kBlock); ++i) {
      sources[places[i - first]] = keys[i] >> kPlaceBits;
      edges[places[i - first]] = old_edges[i];
    }
  }
}

void RowSorter::ByDigits(int32_t* sources, int32_t* edges, int64_t count) {
  if (std::ssize(spare_) < 2 * count) spare_.resize(2 * count);
  std::pair from(sources, edges);
  std::pair to(spare_.data(), spare_.data() + count);
  for (int shift = 0; shift < source_bits_; shift += kDigitBits) {
    const auto digit = [&](int64_t i) {
      return from.first[i] >> shift & ((1 << kDigitBits) - 1);
    };
    std::array<uint32_t, 1 << kDigitBits> places{};
    for (int64_t i = 0; i < count; ++i) ++places[digit(i)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), 0U);
    for (int64_t i = 0; i < count; ++i) {
      const uint32_t place = places[digit(i)]++;
      to.first[place] = from.first[i];
      to.second[place] = from.second[i];
    }
    std::swap(from, to);
  }
  if (from.first == sources) return;
  std::copy_n(from.first, count, sources);
  std::copy_n(from.second, count, edges);
}

// Edge ids ascend within a row, so sorting by them too keeps their order.
void RowSorter::ByComparison(int64_t begin, int64_t end) {
  pairs_.clear();
  for (int64_t i = begin; i < end; ++i)
    pairs_.emplace_back(sources_[i], edges_[i]);
  std::ranges::sort(pairs_);
  for (int64_t i = begin; i < end; ++i) {
    sources_.Set(i, pairs_[i - begin].first);
    edges_.Set(i, pairs_[i - begin].second);
  }
}

}  // namespace edgefold::internal
