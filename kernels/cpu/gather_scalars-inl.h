// Puts scalar weights in the order of the CSR. In a loop of their own, many of
// their cache misses overlap, and each is paid once however wide the message.

// Highway includes this file once for each target.
#if defined(EDGEFOLD_KERNELS_CPU_GATHER_SCALARS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_GATHER_SCALARS_INL_H_
#undef EDGEFOLD_KERNELS_CPU_GATHER_SCALARS_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_GATHER_SCALARS_INL_H_
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

#include "kernels/cpu/messages-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

template <class T>
void GatherScalars(const Message& message, int64_t begin, int64_t end,
                   const Sink& sink) {
  const int64_t runs = message.runs.kept();
  for (int64_t run = 0; run < runs; ++run) {
    for (size_t term = 1; term < message.terms.size(); ++term) {
      const Cursor<T> scalars(message, run, term, 0);
      Wide<T>* out = reinterpret_cast<Wide<T>*>(sink.data) + run;
      for (int64_t position = begin; position < end; ++position, out += runs) {
        const Wide<T> scalar = hn::GetLane(scalars.SplatAt(position));
        *out = term == 1 ? scalar : *out * scalar;
      }
    }
  }
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
