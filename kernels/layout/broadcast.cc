#include "kernels/layout/broadcast.h"

#include <algorithm>
#include <utility>

namespace edgefold::internal {
namespace {

bool Alike(const FeatureAxis& a, const FeatureAxis& b) {
  return a.summed == b.summed &&
         std::ranges::equal(a.strides, b.strides, [](int64_t x, int64_t y) {
           return (x == 0) == (y == 0);
         });
}

}  // namespace

std::vector<FeatureAxis> MergeAxes(std::span<const Shape* const> operands,
                                   const Shape& out) {
  size_t ndim = out.size();
  for (const Shape* shape : operands) ndim = std::max(ndim, shape->size());
  std::vector<FeatureAxis> axes;
  std::vector<int64_t> dense(operands.size(), 1);
  for (size_t from_right = 0; from_right < ndim; ++from_right) {
    const int64_t out_size = SizeFromRight(out, from_right);
    FeatureAxis axis{out_size, out_size == 1, dense};
    for (size_t i = 0; i < operands.size(); ++i) {
      const int64_t size = SizeFromRight(*operands[i], from_right);
      if (size == 1) {
        axis.strides[i] = 0;
      } else {
        axis.size = size;
        dense[i] *= size;
      }
    }
    if (axis.size == 1) continue;
    if (!axes.empty() && Alike(axes.back(), axis)) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(std::move(axis));
    }
  }
  std::ranges::reverse(axes);
  return axes;
}

OffsetTable::OffsetTable(std::span<const FeatureAxis> axes, size_t operands)
    : operands_(static_cast<int64_t>(operands)), offsets_(operands, 0) {
  // Each axis repeats the table so far, so later ones vary more slowly.
  for (const bool summed : {true, false}) {
    for (size_t a = axes.size(); a-- > 0;) {
      const FeatureAxis& axis = axes[a];
      if (axis.summed != summed) continue;
      const int64_t block = std::ssize(offsets_);
      offsets_.resize(NumElements(Shape{block, axis.size}));
      for (int64_t i = block; i < std::ssize(offsets_); i += operands_) {
        for (int64_t j = 0; j < operands_; ++j) {
          offsets_[i + j] = offsets_[i + j - block] + axis.strides[j];
        }
      }
      (summed ? summed_ : kept_) *= axis.size;
    }
  }
}

OffsetTable OffsetTable::FirstAndCounter() const {
  OffsetTable table;
  table.kept_ = kept_;
  table.operands_ = 2;
  for (int64_t i = 0; i < kept_; ++i) {
    table.offsets_.insert(table.offsets_.end(), {*At(i), i});
  }
  return table;
}

}  // namespace edgefold::internal
