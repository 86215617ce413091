#ifndef EDGEFOLD_KERNELS_CPU_HUBS_H_
#define EDGEFOLD_KERNELS_CPU_HUBS_H_

#include <cstddef>
#include <cstdint>

#include "kernels/context.h"
#include "kernels/cpu/schedule.h"
#include "kernels/cpu/simd/message.h"
#include "kernels/dtype.h"
#include "kernels/runtime/memory.h"

namespace edgefold::internal::cpu {

// Throws if a destination has more edges than a winner can number.
void CheckWinnersFit(const Csr& csr);

// Holds the unrounded results of the hubs' segments, and merges them in order.
class HubPartials {
 public:
  // `dtype` is the kernels' element type, and `width` that of an output row.
  HubPartials(const RowSchedule& schedule, DType dtype, int64_t width,
              bool has_winners);

  // The sink for the segments' tasks, with one row for each segment.
  const Sink& sink() const { return sink_; }

  // Writes the hubs' rows of `out`. `reducer` is not kProd.
  void Merge(const Context& context, const Csr& csr, Reducer reducer,
             const Sink& out) const;

 private:
  template <class T>
  void MergeHub(const RowSchedule::Hub& hub, int64_t degree, Reducer reducer,
                const Sink& out) const;

  const RowSchedule& schedule_;
  DType dtype_;
  int64_t width_;
  Buffer<std::byte> values_;
  Buffer<int32_t> winners_;
  Sink sink_{};
};

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_HUBS_H_
