#include "kernels/topology/row_sorter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <ranges>

#include "kernels/topology/sorting_network.h"

namespace edgefold::internal {

RowSorter::RowSorter(IndexArray& sources, IndexArray& edges,
                     int64_t num_sources)
    : sources_(sources),
      edges_(edges),
      source_bits_(static_cast<int>(std::bit_width(
          static_cast<uint64_t>(std::max<int64_t>(num_sources - 1, 0))))) {}

bool RowSorter::Sort(std::span<const int64_t> offsets) {
  int32_t* const sources = sources_.narrow();
  int32_t* const edges = edges_.narrow();
  const bool is_narrow = sources != nullptr && edges != nullptr;
  const bool has_network = is_narrow && source_bits_ + kNetworkBits < 32;
  bool moved = has_network && SortShortRows(offsets, sources, edges);
  for (size_t row = 0; row + 1 < offsets.size(); ++row) {
    const int64_t begin = offsets[row];
    const int64_t end = offsets[row + 1];
    const bool is_short = end - begin <= kLongestNetworkRow;
    if ((is_short && has_network) ||
        std::ranges::is_sorted(
            std::views::iota(begin, end), {},
            [ids = sources_.view()](int64_t i) { return ids[i]; }))
      continue;
    if (is_narrow && !is_short) {
      ByDigits(sources + begin, edges + begin, end - begin);
    } else {
      ByComparison(begin, end);
    }
    moved = true;
  }
  return moved;
}

void RowSorter::ByDigits(int32_t* sources, int32_t* edges, int64_t count) {
  constexpr int kDigitBits = 8;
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
