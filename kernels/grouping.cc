#include "kernels/grouping.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "kernels/memory.h"

namespace edgefold::internal {
namespace {

// The two ways to reach ids in an inner loop. The first tests nothing.
struct NarrowIds {
  using Id = int32_t;
  explicit NarrowIds(IndexView ids) : ids(const_cast<int32_t*>(ids.narrow)) {}
  explicit NarrowIds(IndexArray& ids) : ids(ids.narrow()) {}
  int64_t operator[](int64_t i) const { return ids[i]; }
  void Set(int64_t i, int64_t id) const { ids[i] = static_cast<int32_t>(id); }
  int32_t* ids;
};

struct AnyIds {
  using Id = int64_t;
  explicit AnyIds(IndexView ids) : view(ids) {}
  explicit AnyIds(IndexArray& ids) : view(ids.view()), array(&ids) {}
  int64_t operator[](int64_t i) const { return view[i]; }
  void Set(int64_t i, int64_t id) const { array->Set(i, id); }
  IndexView view;
  IndexArray* array = nullptr;
};

// Calls place(edge, its position), counting from `first`, and writes where each
// row starts. Returns where the last ends. Each part of the edges has its own
// counts, so that the parts can be placed at once.
template <class Cursor, class RowOf, class Place>
int64_t CountingSort(const Context& context, int64_t edges, const RowOf& row_of,
                     int64_t num_rows, int64_t first, int64_t* starts,
                     const Place& place) {
  const int64_t parts = std::clamp<int64_t>(
      edges / std::max(num_rows, kIdsPerTask), 1, context.num_threads());
  const Buffer<Cursor> cursors = Allocate<Cursor>(parts * num_rows);
  const auto for_each_edge = [&](bool first_pass, const auto& visit) {
    context.ParallelFor(parts, [&](int64_t part, int /*worker*/) {
      Cursor* own = cursors.get() + part * num_rows;
      if (first_pass) std::fill_n(own, num_rows, 0);
      const int64_t end = edges * (part + 1) / parts;
      const auto own_visit = visit;  // As in SetEach.
      const RowOf own_row_of = row_of;
      for (int64_t i = edges * part / parts; i < end; ++i) {
        if (const int64_t row = own_row_of(i); row >= 0) own_visit(own[row], i);
      }
    });
  };
  for_each_edge(true, [](Cursor& count, int64_t /*edge*/) { ++count; });
  auto total = static_cast<Cursor>(first);
  for (int64_t row = 0; row < num_rows; ++row) {
    starts[row] = total;
    for (int64_t part = 0; part < parts; ++part) {
      total += std::exchange(cursors[part * num_rows + row], total);
    }
  }
  for_each_edge(
      false, [place](Cursor& cursor, int64_t edge) { place(edge, cursor++); });
  return total;
}

template <class Ids>
auto Placer(const UngroupedEdges& from, const GroupedEdges& to) {
  return [given = Ids(from.values), values = Ids(to.values),
          edges = Ids(to.edges)](int64_t edge, int64_t position) {
    values.Set(position, given[edge]);
    edges.Set(position, edge);
  };
}

template <class Ids>
void GroupDirectly(const Context& context, const UngroupedEdges& from,
                   const GroupedEdges& to) {
  to.offsets[from.num_rows] = CountingSort<typename Ids::Id>(
      context, from.count,
      [rows = Ids(from.rows)](int64_t edge) { return rows[edge]; },
      from.num_rows, 0, to.offsets, Placer<Ids>(from, to));
}

// First into bands of rows, which are few enough for the end of each to stay in
// the cache, and then within each band.
template <class Ids>
void GroupByBands(const Context& context, const UngroupedEdges& from,
                  const GroupedEdges& to) {
  using Id = typename Ids::Id;
  constexpr int kBandBits = 9;
  const int row_bits = std::bit_width(static_cast<uint64_t>(from.num_rows));
  const int shift = std::min(row_bits - kBandBits, 16);
  const int64_t band_rows = int64_t{1} << shift;
  const int64_t bands = (from.num_rows + band_rows - 1) >> shift;
  const Ids rows(from.rows);
  const Buffer<uint16_t> row_in_band = Allocate<uint16_t>(from.count);
  std::vector<int64_t> starts(bands + 1);
  to.offsets[from.num_rows] = starts[bands] = CountingSort<Id>(
      context, from.count, [=](int64_t edge) { return rows[edge] >> shift; },
      bands, 0, starts.data(),
      [=, low = row_in_band.get(), place = Placer<Ids>(from, to)](
          int64_t edge, int64_t position) {
        low[position] = static_cast<uint16_t>(rows[edge] & (band_rows - 1));
        place(edge, position);
      });

  const Context one_thread(1);
  context.ParallelFor(bands, [&](int64_t band, int /*worker*/) {
    const Ids values(to.values);
    const Ids edges(to.edges);
    const int64_t first = starts[band];
    const int64_t count = starts[band + 1] - first;
    const Buffer<Id> copy = Allocate<Id>(2 * count);
    for (int64_t i = 0; i < count; ++i) {
      copy[i] = static_cast<Id>(values[first + i]);
      copy[count + i] = static_cast<Id>(edges[first + i]);
    }
    CountingSort<Id>(
        one_thread, count,
        [low = row_in_band.get() + first](int64_t i) { return low[i]; },
        std::min(band_rows, from.num_rows - band * band_rows), first,
        to.offsets + band * band_rows,
        [=, old = copy.get()](int64_t i, int64_t position) {
          values.Set(position, old[i]);
          edges.Set(position, old[count + i]);
        });
  });
}

template <class Ids>
void Group(const Context& context, const UngroupedEdges& from,
           const GroupedEdges& to) {
  (from.num_rows > kMostRowsGroupedDirectly
       ? GroupByBands<Ids>
       : GroupDirectly<Ids>)(context, from, to);
}

}  // namespace

void GroupByRow(const Context& context, const UngroupedEdges& from,
                const GroupedEdges& to) {
  const bool narrow =
      !NeedsWideIds(from.count + 1) && from.rows.narrow != nullptr &&
      from.values.narrow != nullptr && to.values.narrow() != nullptr &&
      to.edges.narrow() != nullptr;
  (narrow ? Group<NarrowIds> : Group<AnyIds>)(context, from, to);
}

}  // namespace edgefold::internal
