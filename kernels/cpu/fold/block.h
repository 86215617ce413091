// A block is the few dozen items on which an instruction runs at once: enough
// to hide the cost of choosing its loop, and few enough to stay in the L1
// cache.

#ifndef EDGEFOLD_KERNELS_CPU_FOLD_BLOCK_H_
#define EDGEFOLD_KERNELS_CPU_FOLD_BLOCK_H_

#include <cstddef>
#include <cstdint>

#include "kernels/message/pass.h"

namespace edgefold::internal::cpu {

struct ArrayRows {
  std::byte* data = nullptr;
  int64_t stride = 0;  // From one row to the next, in elements.
  DType dtype = kFloat32;
};

// Finds a register's elements for each item of a block.
template <class T>
struct ItemRows {
  T* data;
  const int64_t* ids;
  int64_t stride;

  [[gnu::always_inline]] T* operator[](int64_t item) const {
    return data + ids[item] * stride;
  }
};

struct Block {
  int64_t count = 0;
  const ArrayRows* arrays = nullptr;
  // Each has room for a whole vector after its last item.
  std::byte* const* slots = nullptr;
  std::byte* constants = nullptr;
  // By lookup, each item's row. Entry -1 has 0, 1, 2 and so on.
  const int64_t* const* ids = nullptr;
  // Each item's index in its destination's row, if winners are involved.
  const int64_t* ranks = nullptr;
  // A run is a stretch of items with the same row of the walk.
  const int64_t* run_ends = nullptr;
  // Scratch memory for products; see ScratchOfProduct.
  std::byte** pointers = nullptr;
  std::byte* sums = nullptr;

  template <class T>
  [[gnu::always_inline]] ItemRows<T> Open(const Register& reg) const {
    const auto at = [&](std::byte* data) {
      return reinterpret_cast<T*>(data) + reg.offset;
    };
    if (reg.home == Register::Home::kSlot)
      return {at(slots[reg.index]), ids[-1], reg.stride};
    if (reg.home == Register::Home::kConstant)
      return {at(constants) + reg.index, ids[-1], 0};
    const ArrayRows& array = arrays[reg.index];
    return {at(array.data), ids[reg.lookup], array.stride};
  }
};

// What a product needs for each item: pointers, and elements in the wide type.
struct ProductScratch {
  int64_t pointers = 0;
  int64_t sums = 0;
};

inline ProductScratch ScratchOfProduct(const Instruction& product) {
  const auto [batch, rows, depth] = product.extents;
  return {3 + 2 * rows, product.is_sink() ? batch * rows * depth : 0};
}

// A sink adds to what its rows hold already; see Sinks.
using BlockKernel = void (*)(const Instruction&, const Block&);

// Both return the loop for the best SIMD target, or null for kDropout and
// kCount. Each is in a file of its own, so that they compile in parallel.
BlockKernel Float32KernelFor(const Instruction& instruction);
BlockKernel Float64KernelFor(const Instruction& instruction);

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_FOLD_BLOCK_H_
