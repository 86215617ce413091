// The derivatives of prod. An edge's result is the product of the messages
// before it times the product of those after it, so nothing is divided.
//
// With k tangents a message is m + t1 e1 + ... + tk ek, where ei * ei = 0. A
// product of such numbers has a coefficient for each subset of the tangents,
// and that of the full set is the mixed derivative.

#if defined(EDGEFOLD_KERNELS_CPU_SIMD_OTHER_PRODUCTS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_SIMD_OTHER_PRODUCTS_INL_H_
#undef EDGEFOLD_KERNELS_CPU_SIMD_OTHER_PRODUCTS_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_SIMD_OTHER_PRODUCTS_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/cpu/simd/dispatch.h"
#include "kernels/cpu/simd/pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

// Works on one vector of one destination's columns at a time, in float64.
// `kTangents` is 0, or -1 for any number.
template <class T, int kTangents>
class RowProducts {
  using V = Vector<double>;
  static constexpr int64_t kStep = kLanes<double>;
  // A longer row is done in stretches, of which only the starts are kept.
  static constexpr int64_t kStretch = 1024;

 public:
  RowProducts(std::span<const Term> inputs, const Sink& out)
      : inputs_(inputs), out_(out), before_(size()), after_(size()) {}

  HWY_INLINE void Write(int64_t begin, int64_t end, int64_t column,
                        int64_t columns) {
    column_ = column;
    columns_ = columns;
    const int64_t stretches = (end - begin + kStretch - 1) / kStretch;
    const int64_t needed =
        (std::min(end - begin, kStretch) + stretches) * size();
    if (std::ssize(kept_) < needed) kept_.resize(needed);
    double* const starts = kept_.data();
    double* const prefixes = starts + stretches * size();
    double own[2][kStep];
    double* const before = kTangents == 0 ? own[0] : before_.data();
    double* const after = kTangents == 0 ? own[1] : after_.data();
    Reset(before);
    Reset(after);
    for (int64_t s = 0; s < stretches; ++s) {
      for (int64_t i = (s - 1) * kStretch; s > 0 && i < s * kStretch; ++i)
        Take(before, begin + i);
      Copy(before, starts + s * size());
    }
    for (int64_t s = stretches; s-- > 0;) {
      const int64_t first = begin + s * kStretch;
      const int64_t count = std::min(kStretch, end - first);
      Copy(starts + s * size(), before);
      for (int64_t i = 0; i < count; ++i) {
        Copy(before, prefixes + i * size());
        Prefetch(first + i + kIdsOfPadding / 2);
        Take(before, first + i);
      }
      for (int64_t i = count; i-- > 0;) {
        Store(prefixes + i * size(), after, first + i);
        Take(after, first + i);
      }
    }
  }

 private:
  HWY_INLINE int64_t subsets() const {
    return kTangents == 0 ? 1 : int64_t{1} << (inputs_.size() - 1);
  }
  HWY_INLINE int64_t size() const { return subsets() * kStep; }
  static HWY_INLINE V At(const double* product, int64_t subset) {
    return hn::LoadU(Tag<double>(), product + subset * kStep);
  }
  static HWY_INLINE void Set(double* product, int64_t subset, V value) {
    hn::StoreU(value, Tag<double>(), product + subset * kStep);
  }

  HWY_INLINE void Copy(const double* from, double* to) const {
    for (int64_t s = 0; s < subsets(); ++s) Set(to, s, At(from, s));
  }
  HWY_INLINE void Reset(double* product) const {
    for (int64_t s = 0; s < subsets(); ++s)
      Set(product, s, hn::Set(Tag<double>(), s == 0 ? 1 : 0));
  }

  template <class Array>
  HWY_INLINE auto* Find(const Array& array, int64_t position) const {
    return array.data + out_.rows[position] * array.row_bytes +
           column_ * sizeof(T);
  }
  HWY_INLINE void Prefetch(int64_t position) const {
    if (out_.rows.is_identity()) return;
    __builtin_prefetch(Find(inputs_[0], position));
    __builtin_prefetch(Find(out_, position), 1);
  }
  HWY_INLINE V Load(const Term& input, int64_t position) const {
    const auto values =
        hn::LoadN(hn::Rebind<T, Tag<double>>(),
                  reinterpret_cast<const T*>(Find(input, position)), columns_);
    if constexpr (sizeof(T) == sizeof(double)) {
      return values;
    } else {
      return hn::PromoteTo(Tag<double>(), values);
    }
  }

  // Multiplies an edge in. Large subsets go first, as they read smaller ones.
  HWY_INLINE void Take(double* product, int64_t position) const {
    const V message = Load(inputs_[0], position);
    for (int64_t subset = subsets(); subset-- > 0;) {
      V sum = AbsorbingProduct(At(product, subset), message);
      for (int64_t i = 1, bit = 1; bit <= subset; ++i, bit *= 2) {
        if ((subset & bit) == 0) continue;
        sum = hn::Add(sum, AbsorbingProduct(At(product, subset - bit),
                                            Load(inputs_[i], position)));
      }
      Set(product, subset, sum);
    }
  }

  HWY_INLINE void Store(const double* before, const double* after,
                        int64_t position) const {
    V sum = hn::Zero(Tag<double>());
    for (int64_t s = 0; s < subsets(); ++s) {
      sum = hn::Add(
          sum, AbsorbingProduct(At(before, s), At(after, subsets() - 1 - s)));
    }
    const hn::Rebind<T, Tag<double>> d;
    T* const to = reinterpret_cast<T*>(Find(out_, position));
    if constexpr (sizeof(T) == sizeof(double)) {
      hn::StoreN(sum, d, to, columns_);
    } else {
      hn::StoreN(hn::DemoteTo(d, sum), d, to, columns_);
    }
  }

  std::span<const Term> inputs_;
  Sink out_;
  int64_t column_ = 0;
  int64_t columns_ = 0;
  std::vector<double> before_;  // By subset, and then column.
  std::vector<double> after_;
  std::vector<double> kept_;
};

template <class T, int kTangents = 0>
void OtherProducts(std::span<const Term> inputs, int64_t width,
                   std::span<const int64_t> offsets, const Sink& out) {
  if (kTangents == 0 && inputs.size() > 1)
    return OtherProducts<T, -1>(inputs, width, offsets, out);
  RowProducts<T, kTangents> products(inputs, out);
  for (size_t row = 0; row + 1 < offsets.size(); ++row) {
    for (int64_t column = 0; column < width; column += kLanes<double>) {
      products.Write(offsets[row], offsets[row + 1], column,
                     std::min(kLanes<double>, width - column));
    }
  }
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
