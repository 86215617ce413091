#include "kernels/cpu/hubs.h"

#include <algorithm>
#include <limits>

#include "kernels/errors.h"
#include "kernels/layout/element_types.h"
#include "kernels/message/arithmetic.h"

namespace edgefold::internal::cpu {

void CheckWinnersFit(const Csr& csr) {
  for (const int64_t row : csr.hubs()) {
    if (csr.Degree(row) > std::numeric_limits<int32_t>::max()) {
      Fail(
          "max and min are differentiable at up to 2^31 - 1 edges for each "
          "destination, but destination ",
          row, " has ", csr.Degree(row));
    }
  }
}

HubPartials::HubPartials(const RowSchedule& schedule, DType dtype,
                         int64_t width, bool has_winners)
    : schedule_(schedule), dtype_(dtype), width_(width) {
  const int64_t segments = schedule.num_segments();
  if (segments == 0) return;
  const int64_t row_bytes = width * Widen(dtype).size();
  values_ = AllocateBytes(segments, row_bytes);
  if (has_winners) winners_ = Allocate<int32_t>(segments * width);
  sink_ = {values_.get(), row_bytes, {}, Widen(dtype) != dtype, winners_.get()};
}

void HubPartials::Merge(const Context& context, const Csr& csr, Reducer reducer,
                        const Sink& out) const {
  const auto hubs = schedule_.hubs();
  if (hubs.empty()) return;
  const int64_t mean_size =
      schedule_.num_segments() / std::ssize(hubs) * width_;
  context.ParallelRanges(
      std::ssize(hubs), EdgesPerTask(mean_size),
      [&](int64_t begin, int64_t end) {
        for (const RowSchedule::Hub& hub : hubs.subspan(begin, end - begin)) {
          VisitFeatureType(dtype_, [&]<class T>() {
            MergeHub<T>(hub, csr.Degree(hub.row), reducer,
                        out.FromRow(hub.row, width_));
          });
        }
      });
}

template <class T>
void HubPartials::MergeHub(const RowSchedule::Hub& hub, int64_t degree,
                           Reducer reducer, const Sink& out) const {
  const bool sums = reducer == Reducer::kSum || reducer == Reducer::kMean;
  const Sink first = sink_.FromRow(hub.first_segment, width_);
  auto* total = reinterpret_cast<Wide<T>*>(first.data);
  for (int64_t s = 1; s < hub.end_segment - hub.first_segment; ++s) {
    const Wide<T>* next = total + s * width_;
    for (int64_t i = 0; i < width_; ++i) {
      if (sums) {
        total[i] += next[i];
        continue;
      }
      if (!Displaces(reducer == Reducer::kMax, next[i], total[i])) continue;
      total[i] = next[i];
      if (first.winners == nullptr) continue;
      first.winners[i] = static_cast<int32_t>(first.winners[s * width_ + i] +
                                              s * kSegmentEdges);
    }
  }
  for (int64_t i = 0; i < width_; ++i) {
    if (reducer == Reducer::kMean) total[i] /= static_cast<Wide<T>>(degree);
    if (out.wide) {
      reinterpret_cast<Wide<T>*>(out.data)[i] = total[i];
    } else {
      reinterpret_cast<T*>(out.data)[i] = Convert<T>(total[i]);
    }
  }
  if (first.winners != nullptr) std::copy_n(first.winners, width_, out.winners);
}

}  // namespace edgefold::internal::cpu
