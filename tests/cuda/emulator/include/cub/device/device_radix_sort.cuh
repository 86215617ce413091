// CUB's radix sort as it is documented: stable, of the given bits only, and
// free to overwrite both buffers.

#ifndef EDGEFOLD_TESTS_CUDA_EMULATOR_INCLUDE_CUB_DEVICE_DEVICE_RADIX_SORT_CUH_
#define EDGEFOLD_TESTS_CUDA_EMULATOR_INCLUDE_CUB_DEVICE_DEVICE_RADIX_SORT_CUH_

#include <cuda_runtime.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "tests/cuda/emulator/control.h"

// NOLINTBEGIN: these names and types are CUB's.
namespace cub {

template <class T>
struct DoubleBuffer {
  DoubleBuffer(T* current, T* alternate) : d_buffers{current, alternate} {}
  T* Current() { return d_buffers[selector]; }
  T* Alternate() { return d_buffers[selector ^ 1]; }

  T* d_buffers[2];
  int selector = 0;
};

struct DeviceRadixSort {
  template <class Key, class Value, class Count>
  static cudaError_t SortPairs(void* scratch, size_t& bytes,
                               DoubleBuffer<Key>& keys,
                               DoubleBuffer<Value>& values, Count count,
                               int begin_bit, int end_bit,
                               cudaStream_t stream) {
    constexpr int kBits = 8 * sizeof(Key);
    if (begin_bit < 0 || begin_bit >= end_bit || end_bit > kBits) {
      edgefold::emulator::Fault("a radix sort has a bad range of bits");
    }
    if (scratch == nullptr) {
      bytes = 100 + count / 8;
      return cudaSuccess;
    }
    ++edgefold::emulator::counters.sorts;
    edgefold::emulator::Enqueue(stream, [=]() mutable {
      std::memset(scratch, 0xff, bytes);
      const auto digits = [&](size_t i) {
        return keys.Current()[i] << (kBits - end_bit) >>
               (kBits - end_bit + begin_bit);
      };
      std::vector<size_t> order(count);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {}, digits);
      for (size_t i = 0; i < count; ++i) {
        keys.Alternate()[i] = keys.Current()[order[i]];
        values.Alternate()[i] = values.Current()[order[i]];
      }
      std::fill_n(keys.Current(), count, -1);
      std::fill_n(values.Current(), count, -1);
    });
    keys.selector ^= 1;
    values.selector ^= 1;
    return cudaSuccess;
  }
};

}  // namespace cub
// NOLINTEND

#endif  // EDGEFOLD_TESTS_CUDA_EMULATOR_INCLUDE_CUB_DEVICE_DEVICE_RADIX_SORT_CUH_
