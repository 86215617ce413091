#include "kernels/layout/strided.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "kernels/errors.h"
#include "kernels/layout/element_types.h"
#include "kernels/runtime/gpu_runtime.h"

namespace edgefold::internal {
namespace {

// A non-empty view is a sequence of lines along its last axis.
int64_t LineLength(const TensorView& view) {
  return view.ndim() == 0 ? 1 : view.shape().back();
}

int64_t LineStep(const TensorView& view) {
  return view.ndim() == 0 ? 0 : view.strides().back() * view.dtype().size();
}

std::byte* LineStart(const TensorView& view, int64_t line) {
  if (view.ndim() <= 1) return view.data();
  int64_t offset = 0;
  for (size_t axis = view.ndim() - 2; axis > 0; --axis) {
    offset += line % view.shape()[axis] * view.strides()[axis];
    line /= view.shape()[axis];
  }
  return view.data() +
         (offset + line * view.strides()[0]) * view.dtype().size();
}

// Goes through memcpy, as either side may be misaligned.
template <class From, class To>
void CopyLine(const std::byte* from, int64_t from_step, std::byte* to,
              int64_t to_step, int64_t length) {
  const auto copy = [&](auto from_bytes, auto to_bytes) {
    for (int64_t i = 0; i < length; ++i) {
      From value;
      std::memcpy(static_cast<void*>(&value), from + i * from_bytes,
                  sizeof(From));
      const To converted = Convert<To>(value);
      std::memcpy(to + i * to_bytes, &converted, sizeof(To));
    }
  };
  if (from_step == sizeof(From) && to_step == sizeof(To)) {
    // Constant steps let the compiler vectorise the loop.
    copy(std::integral_constant<int64_t, sizeof(From)>(),
         std::integral_constant<int64_t, sizeof(To)>());
  } else {
    copy(from_step, to_step);
  }
}

template <class Copy>
void CopyLines(const Context& context, const TensorView& from,
               const TensorView& to, const Copy& copy_line) {
  constexpr int64_t kElementsPerTask = 1 << 16;
  const int64_t length = LineLength(from);
  context.ParallelRanges(from.size() / length, kElementsPerTask / length,
                         [&](int64_t begin, int64_t end) {
                           for (int64_t line = begin; line < end; ++line) {
                             copy_line(LineStart(from, line), LineStep(from),
                                       LineStart(to, line), LineStep(to),
                                       length);
                           }
                         });
}

// The addresses [begin, end) that hold a non-empty view.
struct Extent {
  explicit Extent(const TensorView& view)
      : begin(reinterpret_cast<intptr_t>(view.data())),
        end(begin + view.dtype().size()) {
    for (size_t axis = 0; axis < view.ndim(); ++axis) {
      const int64_t reach = (view.shape()[axis] - 1) * view.strides()[axis];
      (reach < 0 ? begin : end) += reach * view.dtype().size();
    }
  }
  int64_t begin;
  int64_t end;
};

// A bitmap of the memory in an extent, with one bit for each `unit` bytes.
class Footprint {
 public:
  Footprint(Extent extent, int64_t unit)
      : extent_(extent),
        unit_(unit),
        marked_((extent.end - extent.begin) / unit) {}

  // Returns whether the view touches a set bit. With `mark`, it sets its bits.
  bool Touches(const TensorView& view, bool mark) {
    const int64_t length = LineLength(view);
    const int64_t step = LineStep(view) / unit_;
    const int64_t units = view.dtype().size() / unit_;
    for (int64_t line = 0; line < view.size() / length; ++line) {
      const int64_t start =
          (reinterpret_cast<intptr_t>(LineStart(view, line)) - extent_.begin) /
          unit_;
      for (int64_t i = 0; i < length; ++i) {
        const int64_t first = start + i * step;
        const int64_t end = std::min(first + units, std::ssize(marked_));
        for (int64_t bit = std::max<int64_t>(first, 0); bit < end; ++bit) {
          if (marked_[bit]) return true;
          marked_[bit] = mark;
        }
      }
    }
    return false;
  }

 private:
  Extent extent_;
  int64_t unit_;
  std::vector<bool> marked_;
};

// Whether any byte belongs to two elements of the view.
bool OverlapsItself(const TensorView& view) {
  if (view.IsContiguous()) return false;
  std::vector<std::pair<int64_t, int64_t>> axes;  // Stride and size.
  for (size_t axis = 0; axis < view.ndim(); ++axis) {
    if (view.shape()[axis] == 1) continue;
    axes.emplace_back(std::abs(view.strides()[axis]), view.shape()[axis]);
  }
  std::ranges::sort(axes);
  // In a slice or a transpose, each stride exceeds the reach of all smaller
  // ones, which rules out overlap. Other layouts need a check of every element.
  int64_t reach = 0;
  for (const auto& [stride, size] : axes) {
    if (stride <= reach) {
      return Footprint(Extent(view), view.dtype().size()).Touches(view, true);
    }
    reach += stride * (size - 1);
  }
  return false;
}

}  // namespace

void CopyElements(const Context& context, const TensorView& from,
                  const TensorView& to) {
  if (from.size() == 0) return;
  if (!DeviceOf(to).is_cpu()) return Gpu<GpuRuntime>().copy(context, from, to);
  const int64_t size = from.dtype().size();
  CopyLines(
      context, from, to,
      [size](const std::byte* source, int64_t from_step, std::byte* target,
             int64_t to_step, int64_t length) {
        const int64_t run = from_step == size && to_step == size ? length : 1;
        for (int64_t i = 0; i < length; i += run) {
          std::memcpy(target + i * to_step, source + i * from_step, run * size);
        }
      });
}

void CopyFeatures(const Context& context, const TensorView& from,
                  const TensorView& to) {
  if (from.size() == 0) return;
  if (!DeviceOf(to).is_cpu()) return Gpu<GpuRuntime>().copy(context, from, to);
  CopyLines(context, from, to,
            VisitFeatureType(from.dtype(), [&]<class From>() {
              return VisitFeatureType(
                  to.dtype(), []<class To>() { return &CopyLine<From, To>; });
            }));
}

Array AddFeatures(const Context& context, const Array& a, const Array& b) {
  if (!DeviceOf(a).is_cpu()) return Gpu<GpuRuntime>().add(context, a, b);
  Array sum = CopyToHost(a, context);
  const bool is_aligned =
      reinterpret_cast<uintptr_t>(b.data()) % b.dtype().size() == 0;
  const Array other =
      b.IsContiguous() && is_aligned ? b : CopyToHost(b, context);
  VisitFeatureType(sum.dtype(), [&]<class T>() {
    for (int64_t i = 0; i < sum.size(); ++i) {
      sum.data<T>()[i] = Convert<T>(Convert<Wide<T>>(sum.data<T>()[i]) +
                                    Convert<Wide<T>>(other.data<T>()[i]));
    }
  });
  return sum;
}

void CheckWritable(const TensorView& out, std::string_view argument) {
  if (out.read_only()) Fail(argument, " must be writable, but is read-only");
  if (OverlapsItself(out)) {
    Fail(argument, " must not overlap itself, but has shape ",
         ShapeString(out.shape()), " and strides ", ShapeString(out.strides()));
  }
}

bool Overlap(const TensorView& a, const TensorView& b) {
  if (a.size() == 0 || b.size() == 0) return false;
  const Extent in_a(a);
  const Extent in_b(b);
  if (in_a.end <= in_b.begin || in_b.end <= in_a.begin) return false;
  if (a.IsContiguous() && b.IsContiguous()) return true;
  const int64_t unit = std::gcd(std::gcd(a.dtype().size(), b.dtype().size()),
                                in_a.begin - in_b.begin);
  Footprint footprint(in_a, unit);
  footprint.Touches(a, true);
  return footprint.Touches(b, false);
}

}  // namespace edgefold::internal
