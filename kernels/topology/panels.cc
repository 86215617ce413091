#include "kernels/topology/panels.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "kernels/topology/csr.h"

namespace edgefold::internal {
namespace {

// Each part copies every panel, which pays only with this many edges a column.
constexpr int64_t kEdgesPerColumn = 24;

int64_t CoreCacheBytes() {
  static const int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return reported <= 0 ? 1 << 20
                       : std::clamp<int64_t>(reported, 1 << 18, 1 << 21);
}

int PanelShift() {
  return std::bit_width(static_cast<uint64_t>(CoreCacheBytes() / 2 /
                                              Panels::kSliceBytes)) -
         1;
}

int64_t ColumnsOf(const Csr& csr) {
  return csr.counts()[csr.axis() == Axis::kDst ? Axis::kSrc : Axis::kDst];
}

}  // namespace

bool Panels::Suit(const Csr& csr, int64_t row_bytes) {
  // A shorter run costs more to load and store its state than its edges gain.
  constexpr int64_t kEdgesPerRun = 4;
  const int64_t columns = ColumnsOf(csr);
  const int64_t panels = (columns >> PanelShift()) + 1;
  return csr.axis() != Axis::kLabel && row_bytes >= kSliceBytes &&
         columns >= 4 * CoreCacheBytes() / row_bytes &&
         csr.num_edges() / kEdgesPerColumn >= columns &&
         csr.num_edges() / kEdgesPerRun / panels >= csr.num_rows() &&
         !NeedsWideIds(std::max(csr.num_edges(), columns) + 1);
}

Panels::Panels(const Context& context, const Csr& csr, const int32_t* columns)
    : shift_(PanelShift()),
      num_columns_(ColumnsOf(csr)),
      parts_(csr.num_edges() / kEdgesPerColumn / num_columns_) {
  const auto count = std::ssize(parts_);
  int64_t segments = 0;
  for (int64_t i = 0; i < count; ++i) {
    Part& part = parts_[i];
    const int64_t first = FirstRowOfPart(csr, i, count);
    const int64_t last = FirstRowOfPart(csr, i + 1, count);
    part.begin = csr.offsets()[first];
    part.end = csr.offsets()[last];
    for (int64_t row = first; row < last; ++row) {
      const int64_t degree = csr.Degree(row);
      if (degree <= kSegmentEdges) {
        part.units.push_back({row, false, static_cast<int32_t>(degree)});
        continue;
      }
      for (int64_t left = degree; left > 0; left -= kSegmentEdges) {
        part.units.push_back(
            {segments++, true,
             static_cast<int32_t>(std::min(left, kSegmentEdges))});
      }
    }
  }
  context.ParallelFor(
      count, [&](int64_t i, int /*worker*/) { Fill(columns, parts_[i]); });
}

void Panels::Fill(const int32_t* columns, Part& part) const {
  // Find the runs in unit order. The loop has no branch on where a run ends.
  struct Start {
    int32_t position;
    int32_t unit;
  };
  const Buffer<Start> starts = Allocate<Start>(part.end - part.begin + 1);
  int64_t count = 0;
  auto position = static_cast<int32_t>(part.begin);
  for (int32_t unit = 0; unit < std::ssize(part.units); ++unit) {
    int32_t previous = -1;
    for (const int32_t end = position + part.units[unit].size; position < end;
         ++position) {
      const int32_t panel = columns[position] >> shift_;
      starts[count] = {position, unit};
      count += static_cast<int64_t>(panel != previous);
      previous = panel;
    }
  }
  starts[count].position = position;
  const auto panel_of = [&](int64_t run) {
    return columns[starts[run].position] >> shift_;
  };
  const auto size_of = [&](int64_t run) {
    return starts[run + 1].position - starts[run].position;
  };

  part.first_run.resize(num_panels() + 1);
  part.first_column.resize(num_panels() + 1);
  for (int64_t run = 0; run < count; ++run) {
    ++part.first_run[panel_of(run) + 1];
    part.first_column[panel_of(run) + 1] += size_of(run);
  }
  for (std::vector<int64_t>* firsts : {&part.first_run, &part.first_column}) {
    std::partial_sum(firsts->begin(), firsts->end(), firsts->begin());
  }

  part.runs.resize(count + kRunsOfPadding);
  part.columns = Allocate<uint16_t>(part.end - part.begin);
  std::vector<int64_t> next_run = part.first_run;
  std::vector<int64_t> next_column = part.first_column;
  const int32_t mask = (1 << shift_) - 1;
  int32_t rank = 0;
  for (int64_t run = 0; run < count; ++run) {
    const auto [first, unit] = starts[run];
    const int32_t size = size_of(run);
    if (run > 0 && unit != starts[run - 1].unit) rank = 0;
    part.runs[next_run[panel_of(run)]++] = {unit, static_cast<uint16_t>(rank),
                                            static_cast<uint16_t>(size)};
    uint16_t* to = part.columns.get() + next_column[panel_of(run)];
    for (int32_t i = 0; i < size; ++i)
      to[i] = static_cast<uint16_t>(columns[first + i] & mask);
    next_column[panel_of(run)] += size;
    rank += size;
  }
}

}  // namespace edgefold::internal
