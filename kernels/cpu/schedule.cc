#include "kernels/cpu/schedule.h"

#include <algorithm>
#include <array>

namespace edgefold::internal::cpu {

int64_t EdgesPerTask(int64_t message_size) {
  constexpr int64_t kElementsPerTask = 1 << 17;
  constexpr int64_t kElementsPerEdge = 16;  // The cost of finding its rows.
  return kElementsPerTask / (message_size + kElementsPerEdge) + 1;
}

RowSchedule::RowSchedule(const Csr& csr, int64_t message_size, bool split_hubs)
    : csr_(csr),
      parts_((csr.num_edges() + csr.num_rows()) / EdgesPerTask(message_size) +
             1) {
  if (!split_hubs) return;
  hubs_.reserve(csr.hubs().size());
  for (const int64_t row : csr.hubs()) {
    const int64_t first = num_segments();
    hubs_.push_back(
        {row, first, first + (csr.Degree(row) - 1) / kSegmentEdges + 1});
  }
}

const RowSchedule::Hub& RowSchedule::HubOf(int64_t segment) const {
  return *std::ranges::upper_bound(hubs_, segment, {}, &Hub::end_segment);
}

int64_t RowSchedule::MostEdges() const {
  int64_t longest = kSegmentEdges;
  if (hubs_.empty()) {
    for (const int64_t row : csr_.hubs()) {
      longest = std::max(longest, csr_.Degree(row));
    }
  }
  // A part exceeds the mean size by at most its last row.
  const int64_t per_part = (csr_.num_edges() + csr_.num_rows()) / parts_ + 1;
  return std::min(csr_.num_edges(), per_part + longest);
}

void RowSchedule::Run(const Context& context, const Task& rows,
                      const Task& segment) const {
  context.ParallelFor(num_tasks(), [&](int64_t task, int worker) {
    if (task < parts_) {
      RunPart(task, worker, rows);
    } else {
      RunSegment(task - parts_, worker, segment);
    }
  });
}

void RowSchedule::RunSegments(const Context& context,
                              const Task& segment) const {
  context.ParallelFor(num_segments(), [&](int64_t number, int worker) {
    RunSegment(number, worker, segment);
  });
}

void RowSchedule::RunPart(int64_t part, int worker, const Task& rows) const {
  int64_t begin = FirstRowOfPart(csr_, part, parts_);
  const int64_t end = FirstRowOfPart(csr_, part + 1, parts_);
  auto hub = std::ranges::lower_bound(hubs_, begin, {}, &Hub::row);
  while (begin < end) {
    const int64_t stop = hub == hubs_.end() ? end : std::min(end, hub++->row);
    if (begin < stop) {
      rows({csr_.offsets() + begin, csr_.offsets() + stop + 1}, begin, worker);
    }
    begin = stop + 1;
  }
}

void RowSchedule::RunSegment(int64_t number, int worker,
                             const Task& segment) const {
  const Hub& hub = HubOf(number);
  const int64_t begin =
      csr_.offsets()[hub.row] + (number - hub.first_segment) * kSegmentEdges;
  const int64_t end =
      std::min(begin + kSegmentEdges, csr_.offsets()[hub.row + 1]);
  segment(std::array{begin, end}, number, worker);
}

}  // namespace edgefold::internal::cpu
