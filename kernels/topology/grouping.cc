#include "kernels/topology/grouping.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "kernels/runtime/memory.h"

namespace edgefold::internal {
namespace {

// NarrowIds reads 32-bit ids with no branch. AnyIds handles every IndexView.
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

// The edges are cut into parts, each with its own counters, so that threads can
// place the parts concurrently.
template <class Cursor, class RowOf>
class CountingSort {
 public:
  CountingSort(const Context& context, int64_t edges, int64_t num_rows,
               RowOf row_of)
      : context_(context),
        edges_(edges),
        num_rows_(num_rows),
        parts_(std::clamp<int64_t>(edges / std::max(num_rows, kIdsPerTask), 1,
                                   context.num_threads())),
        row_of_(row_of),
        cursors_(Allocate<Cursor>(parts_ * num_rows)) {}

  // Writes where each row starts, counting from `first`. Returns where the last
  // ends.
  int64_t Count(int64_t first, int64_t* starts) {
    ForEachEdge(true, [](Cursor& count, int64_t /*edge*/) { ++count; });
    const int64_t rows = num_rows_;
    const int64_t parts = parts_;
    auto total = static_cast<Cursor>(first);
    for (int64_t row = 0; row < rows; ++row) {
      starts[row] = total;
      for (int64_t part = 0; part < parts; ++part) {
        total += std::exchange(cursors_[part * rows + row], total);
      }
    }
    return total;
  }

  // Calls place(edge, its position). It must follow Count.
  template <class Placer>
  void Place(const Placer& place) {
    ForEachEdge(false, [place](Cursor& cursor, int64_t edge) {
      place(edge, cursor++);
    });
  }

 private:
  template <class Visit>
  void ForEachEdge(bool from_zero, const Visit& visit) {
    context_.ParallelFor(parts_, [&](int64_t part, int /*worker*/) {
      Cursor* own = cursors_.get() + part * num_rows_;
      if (from_zero) std::fill_n(own, num_rows_, 0);
      const int64_t end = edges_ * (part + 1) / parts_;
      const Visit own_visit = visit;  // A local copy can stay in registers.
      const RowOf row_of = row_of_;
      for (int64_t i = edges_ * part / parts_; i < end; ++i) {
        if (const int64_t row = row_of(i); row >= 0) own_visit(own[row], i);
      }
    });
  }

  const Context& context_;
  int64_t edges_;
  int64_t num_rows_;
  int64_t parts_;
  RowOf row_of_;
  Buffer<Cursor> cursors_;
};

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
  const auto row_of = [rows = Ids(from.rows)](int64_t i) { return rows[i]; };
  CountingSort<typename Ids::Id, decltype(row_of)> sort(context, from.count,
                                                        from.num_rows, row_of);
  to.offsets[from.num_rows] = sort.Count(0, to.offsets);
  sort.Place(Placer<Ids>(from, to));
}

// Returns whether the bands that threads might sort at once hold most edges.
// Their copies would be large, and the few rows in use fit the cache anyway.
bool AreCrowded(const std::vector<int64_t>& starts, int64_t threads) {
  std::vector<int64_t> sizes(starts.size());
  std::adjacent_difference(starts.begin(), starts.end(), sizes.begin());
  std::ranges::sort(sizes, std::greater());
  sizes.resize(threads);
  return std::reduce(sizes.begin(), sizes.end()) > starts.back() / 2;
}

// Sorts the edges into bands of consecutive rows, and then within each band.
// Bands are few enough that the write position of each stays in the cache.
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
  const auto band_of = [=](int64_t edge) { return rows[edge] >> shift; };
  CountingSort<Id, decltype(band_of)> by_band(context, from.count, bands,
                                              band_of);
  std::vector<int64_t> starts(bands + 1);
  to.offsets[from.num_rows] = starts[bands] = by_band.Count(0, starts.data());
  if (AreCrowded(starts, context.num_threads())) {
    return GroupDirectly<Ids>(context, from, to);
  }
  const Buffer<uint16_t> row_in_band = Allocate<uint16_t>(from.count);
  by_band.Place([=, low = row_in_band.get(), place = Placer<Ids>(from, to)](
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
    const auto row_of = [low = row_in_band.get() + first](int64_t i) {
      return low[i];
    };
    CountingSort<Id, decltype(row_of)> by_row(
        one_thread, count,
        std::min(band_rows, from.num_rows - band * band_rows), row_of);
    by_row.Count(first, to.offsets + band * band_rows);
    by_row.Place([=, old = copy.get()](int64_t i, int64_t position) {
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
