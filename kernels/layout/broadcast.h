#ifndef EDGEFOLD_KERNELS_LAYOUT_BROADCAST_H_
#define EDGEFOLD_KERNELS_LAYOUT_BROADCAST_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/tensor.h"

namespace edgefold::internal {

// Shapes broadcast from the right, and a missing axis counts as size 1.
inline int64_t SizeFromRight(const Shape& shape, size_t axis) {
  return axis < shape.size() ? shape[shape.size() - 1 - axis] : 1;
}

// One feature axis of a message.
struct FeatureAxis {
  int64_t size;
  bool summed;  // True if the output lacks this axis; otherwise it is "kept".
  // Each operand's stride in elements, or 0 if it is broadcast on this axis.
  std::vector<int64_t> strides;
};

// Returns the message's feature axes, without those of size 1. Adjacent axes
// merge if every array, `out` too, has both or neither. So a product of (4, 8)
// by (4, 8) has one axis of 32, while (4, 8) by (4, 1) has two axes.
std::vector<FeatureAxis> MergeAxes(std::span<const Shape* const> operands,
                                   const Shape& out);

// Lists, for every index into `axes`, each operand's offset in elements.
class OffsetTable {
 public:
  OffsetTable() = default;
  OffsetTable(std::span<const FeatureAxis> axes, size_t operands);

  // How many indices the kept axes have, and the summed axes. The kept indices
  // are in the output's order.
  int64_t kept() const { return kept_; }
  int64_t summed() const { return summed_; }

  // Returns the operands' offsets for each summed index in turn.
  const int64_t* At(int64_t kept_index) const {
    return offsets_.data() + kept_index * summed_ * operands_;
  }

  // Returns a table of two operands: this table's first, and one whose offsets
  // count 0, 1, 2... This table must have no summed axis.
  OffsetTable FirstAndCounter() const;

 private:
  int64_t kept_ = 1;
  int64_t summed_ = 1;
  int64_t operands_ = 0;
  std::vector<int64_t> offsets_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_LAYOUT_BROADCAST_H_
