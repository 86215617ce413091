#include "kernels/cuda/device/copy.h"

#include <bit>
#include <vector>

#include "kernels/cuda/device/for_each.h"
#include "kernels/cuda/device/operands.h"
#include "kernels/cuda/device/pack.h"

namespace edgefold::internal::cuda {
namespace {

struct CopyAxis {
  int64_t size;
  int64_t from_bytes;
  int64_t to_bytes;
};

// Calls move(from, to) with the addresses of each pair of elements.
template <class Move>
struct StridedCopy {
  static constexpr int kMostAxes = 8;

  __device__ void operator()(int64_t index) const {
    const char* source = from;
    char* target = to;
    for (int axis = count - 1; axis >= 0; --axis) {
      const int64_t rest = axis == 0 ? 0 : index / axes[axis].size;
      const int64_t place = index - rest * axes[axis].size;
      source += place * axes[axis].from_bytes;
      target += place * axes[axis].to_bytes;
      index = rest;
    }
    move(source, target);
  }

  const char* from;
  char* to;
  Move move;
  int count;
  CopyAxis axes[kMostAxes];
};

template <class Move>
void CopyAlong(const Queue& queue, const char* from, char* to,
               std::span<const CopyAxis> axes, const Move& move) {
  if (axes.size() > StridedCopy<Move>::kMostAxes) {
    for (int64_t i = 0; i < axes[0].size; ++i) {
      CopyAlong(queue, from + i * axes[0].from_bytes, to + i * axes[0].to_bytes,
                axes.subspan(1), move);
    }
    return;
  }
  StridedCopy<Move> copy{from, to, move, 0, {}};
  int64_t size = 1;
  for (const CopyAxis& axis : axes) {
    copy.axes[copy.count++] = axis;
    size *= axis.size;
  }
  ForEach(queue, size, copy);
}

// Appends `axis` unless it has size 1, merging it with the last if contiguous.
void Append(std::vector<CopyAxis>& axes, CopyAxis axis) {
  if (axis.size == 1) return;
  if (!axes.empty() && axes.back().from_bytes == axis.size * axis.from_bytes &&
      axes.back().to_bytes == axis.size * axis.to_bytes) {
    axis.size *= axes.back().size;
    axes.pop_back();
  }
  axes.push_back(axis);
}

template <class Word>
struct MoveWord {
  __device__ void operator()(const void* from, void* to) const {
    *static_cast<Word*>(to) = *static_cast<const Word*>(from);
  }
};

template <class From, class To>
struct MoveId {
  __device__ void operator()(const void* from, void* to) const {
    *static_cast<To*>(to) = static_cast<To>(*static_cast<const From*>(from));
  }
};

template <class Real>
struct MoveFeature {
  __device__ void operator()(const void* from, void* to) const {
    StoreOne({to, 0, target}, 0, 0, LoadElement<Real>(from, source, 0));
  }
  Element source;
  Element target;
};

uintptr_t AddressOf(const TensorView& view) {
  return reinterpret_cast<uintptr_t>(view.data());
}

template <class Real>
void AddAs(const Queue& queue, const Array& a, const Array& b,
           const Array& sum) {
  const Sink out{sum.data(), 0, ElementOf(sum.dtype())};
  const void* x = a.data();
  const void* y = b.data();
  ForEach(queue, sum.size(), [=] __device__(int64_t i) {
    StoreOne(out, 0, i,
             LoadElement<Real>(x, out.element, i) +
                 LoadElement<Real>(y, out.element, i));
  });
}

}  // namespace

void Copy(const Queue& queue, const TensorView& from, const TensorView& to) {
  if (to.size() == 0) return;
  const int64_t from_size = from.dtype().size();
  const int64_t to_size = to.dtype().size();
  const bool converts = from.dtype() != to.dtype();
  if (!converts && from.IsContiguous() && to.IsContiguous()) {
    return queue.StartCopy(from, to);
  }
  // Conversion needs aligned elements, so unaligned arrays go through a copy.
  if (converts && AddressOf(from) % from_size != 0) {
    return Copy(queue, Contiguous(queue, from, from.dtype()), to);
  }
  if (converts && AddressOf(to) % to_size != 0) {
    return Copy(queue, Contiguous(queue, from, to.dtype()), to);
  }
  std::vector<CopyAxis> axes;
  for (size_t axis = 0; axis < to.ndim(); ++axis) {
    Append(axes, {to.shape()[axis], from.strides()[axis] * from_size,
                  to.strides()[axis] * to_size});
  }
  const auto run = [&](const auto& move) {
    CopyAlong(queue, from.data<const char>(), to.data<char>(), axes, move);
  };
  if (!converts) {
    const int64_t word = int64_t{1} << std::countr_zero(
                             AddressOf(from) | AddressOf(to) | to_size | 8U);
    Append(axes, {to_size / word, word, word});
    if (word == 8) return run(MoveWord<uint64_t>());
    if (word == 4) return run(MoveWord<uint32_t>());
    return word == 2 ? run(MoveWord<uint16_t>()) : run(MoveWord<uint8_t>());
  }
  if (to.dtype() == kInt64) return run(MoveId<int32_t, int64_t>());
  if (to.dtype() == kInt32) return run(MoveId<int64_t, int32_t>());
  const Element source = ElementOf(from.dtype());
  const Element target = ElementOf(to.dtype());
  if (from_size == 8 || to_size == 8)
    return run(MoveFeature<double>{source, target});
  run(MoveFeature<float>{source, target});
}

Array Add(const Queue& queue, const TensorView& a, const TensorView& b) {
  const DType dtype = a.dtype();
  Array sum = queue.Empty(a.shape(), dtype);
  (dtype == kFloat64 ? AddAs<double>
                     : AddAs<float>)(queue, Contiguous(queue, a, dtype),
                                     Contiguous(queue, b, dtype), sum);
  return sum;
}

void WriteZeros(const Queue& queue, const TensorView& out) {
  if (out.IsContiguous()) return queue.Zero(out);
  const Array zero = queue.Empty({}, out.dtype());
  queue.Zero(zero);
  Copy(queue,
       Reinterpreted(zero, out.dtype(), out.shape(), Shape(out.ndim(), 0)),
       out);
}

void ZeroPadding(const Queue& queue, const Rows& rows, const Sink& out,
                 int32_t width) {
  ForEach(queue, rows.edges, [=] __device__(int64_t position) {
    if (position < rows.offsets[rows.count]) return;
    for (int32_t column = 0; column < width; ++column) {
      StoreOne<double>(out, rows.edge_ids[position], column, 0);
    }
  });
}

void SumRows(const Queue& queue, const Array& rows, const TensorView& out) {
  constexpr int64_t kGroup = 64;
  const int64_t count = rows.shape()[0];
  const int64_t width = out.size();
  if (count == 0 || width == 0) return WriteZeros(queue, out);
  if (count == 1) {
    return Copy(queue, Reinterpreted(rows, rows.dtype(), out.shape()), out);
  }
  const Array sums = queue.Empty({DivideUp(count, kGroup), width}, kFloat64);
  const void* from = rows.data();
  const Element element = ElementOf(rows.dtype());
  auto* to = sums.data<double>();
  ForEach(queue, sums.size(), [=] __device__(int64_t i) {
    const int64_t first = i / width * kGroup;
    double sum = 0;
    for (int64_t row = first; row < Min(first + kGroup, count); ++row) {
      sum += LoadElement<double>(from, element, row * width + i % width);
    }
    to[i] = sum;
  });
  SumRows(queue, sums, out);
}

}  // namespace edgefold::internal::cuda
