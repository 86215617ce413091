#ifndef EDGEFOLD_KERNELS_LAYOUT_BROADCAST_H_
#define EDGEFOLD_KERNELS_LAYOUT_BROADCAST_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/tensor.h"

namespace edgefold::internal {

// Features are aligned from the right, and a missing axis has size 1.
inline int64_t SizeFromRight(const Shape& shape, size_t axis) {
  return axis < shape.size() ? shape[shape.size() - 1 - axis] : 1;
}

// One axis of a message.
struct FeatureAxis {
  int64_t size;
  bool summed;  // The output lacks it.
  // For each operand, in elements; 0 where the operand stretches.
  std::vector<int64_t> strides;
};

// The axes of the message that the operands form for `out`, without those of
// size 1, and merged wherever all arrays treat neighbours alike. So equal
// shapes give one axis, and a scalar per head gives two.
std::vector<FeatureAxis> MergeAxes(std::span<const Shape* const> operands,
                                   const Shape& out);

// Every index into some axes, as each operand's offset in elements.
class OffsetTable {
 public:
  OffsetTable() = default;
  OffsetTable(std::span<const FeatureAxis> axes, size_t operands);

  // How many indices the kept axes have, and the summed axes. The kept indices
  // are in the output's order.
  int64_t kept() const { return kept_; }
  int64_t summed() const { return summed_; }

  // The operands' offsets for each summed index in turn.
  const int64_t* At(int64_t kept_index) const {
    return offsets_.data() + kept_index * summed_ * operands_;
  }

  // For a table with no summed axis: its first operand, and a second that has
  // one element for each kept index.
  OffsetTable FirstAndCounter() const;

 private:
  int64_t kept_ = 1;
  int64_t summed_ = 1;
  int64_t operands_ = 0;
  std::vector<int64_t> offsets_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_LAYOUT_BROADCAST_H_
