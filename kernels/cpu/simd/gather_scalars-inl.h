// Puts scalar weights in the order of the CSR. In a loop of their own, many of
// their cache misses overlap, and each is paid once however wide the message.

#if defined(EDGEFOLD_KERNELS_CPU_SIMD_GATHER_SCALARS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_SIMD_GATHER_SCALARS_INL_H_
#undef EDGEFOLD_KERNELS_CPU_SIMD_GATHER_SCALARS_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_SIMD_GATHER_SCALARS_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/cpu/simd/formers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

// Gathers a single weight, in a loop so short that many loads are in flight.
template <class Real>
HWY_INLINE void GatherOne(const Term& term, int64_t begin, int64_t end,
                          Real* HWY_RESTRICT out) {
  const auto* HWY_RESTRICT from = reinterpret_cast<const Real*>(term.data);
  if (term.rows.is_identity()) {
    std::copy_n(from + term.rows[begin], end - begin, out);
    return;
  }
  const int32_t* HWY_RESTRICT rows = term.rows.narrow + begin;
  if (term.far) {
    for (int64_t i = 0; i < end - begin; ++i) {
      // Prefetch into L2, which can have more lines in flight than L1.
      __builtin_prefetch(from + rows[i + kIdsOfPadding], 0, 2);
      out[i] = from[rows[i]];
    }
    return;
  }
  _Pragma("GCC unroll 4") for (int64_t i = 0; i < end - begin; ++i) out[i] =
      from[rows[i]];
}

template <class T>
void GatherScalars(const Message& message, int64_t begin, int64_t end,
                   const Sink& sink) {
  const int64_t runs = message.runs.kept();
  if (const Term& only = message.terms[1];
      runs == 1 && message.terms.size() == 2 && only.rows.wide == nullptr &&
      (only.wide || sizeof(T) > 2) && only.row_bytes == sizeof(Wide<T>)) {
    return GatherOne(only, begin, end, reinterpret_cast<Wide<T>*>(sink.data));
  }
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
