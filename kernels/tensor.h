#ifndef EDGEFOLD_KERNELS_TENSOR_H_
#define EDGEFOLD_KERNELS_TENSOR_H_

#include <dlpack/dlpack.h>

#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "kernels/device.h"
#include "kernels/dtype.h"

namespace edgefold {

using Shape = std::vector<int64_t>;

// A strided N-d view of memory that something else owns.
class TensorView {
 public:
  // `strides` counts elements; when it is empty the view is row-major.
  TensorView(void* data, DType dtype, Shape shape, Shape strides = {},
             bool read_only = false);

  // Read-only when T is const.
  template <class T>
  TensorView(T* data, Shape shape, Shape strides = {})
      : TensorView(const_cast<std::remove_const_t<T>*>(data),
                   DTypeOf<std::remove_const_t<T>>::kValue, std::move(shape),
                   std::move(strides), std::is_const_v<T>) {}

  // The conversions are implicit so that kernels take these types as they are.
  // NOLINTBEGIN(google-explicit-constructor)
  TensorView(const DLTensor& tensor);
  TensorView(const DLManagedTensorVersioned& tensor);

  // A read-only 1-D view of a std::vector, std::array or std::span.
  template <std::ranges::contiguous_range Range>
    requires std::is_arithmetic_v<std::ranges::range_value_t<Range>>
  TensorView(const Range& values)
      : TensorView(static_cast<const std::ranges::range_value_t<Range>*>(
                       std::ranges::data(values)),
                   {std::ranges::ssize(values)}) {}
  // NOLINTEND(google-explicit-constructor)

  // Returns this view, marked as pointing into `device`. It copies nothing.
  TensorView On(Device device) const;

  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(data_);
  }
  DType dtype() const { return dtype_; }
  DLDevice device() const { return device_; }
  bool read_only() const { return read_only_; }
  const Shape& shape() const { return shape_; }
  const Shape& strides() const { return strides_; }
  size_t ndim() const { return shape_.size(); }
  int64_t size() const { return size_; }

  // Whether the axes from `first_axis` on are row-major with no gaps.
  bool IsContiguous(size_t first_axis = 0) const;

 private:
  void* data_;
  DType dtype_;
  DLDevice device_{kDLCPU, 0};
  bool read_only_;
  Shape shape_;
  Shape strides_;
  int64_t size_;
};

namespace internal {

// The product of `shape`. Throws std::bad_alloc if no memory could hold it.
int64_t NumElements(std::span<const int64_t> shape);

// Throws unless `count` is a valid number of axes: from 0 to 64.
void CheckAxes(int64_t count);

// Formats a shape as Python does, such as "(3, 4)".
std::string ShapeString(std::span<const int64_t> shape);

// Throws, naming `argument`, unless the tensor is on the CPU or a CUDA device.
Device DeviceOf(const TensorView& tensor,
                std::string_view argument = "an array");

// Both throw unless `tensor` is on the graph's `device`, or on the CPU.
void CheckDevice(const TensorView& tensor, Device device,
                 std::string_view argument);
void CheckOnCpu(const TensorView& tensor, std::string_view argument);

// Returns a view with another type and layout that starts at base.data().
TensorView Reinterpreted(const TensorView& base, DType dtype, Shape shape,
                         Shape strides = {});

// Returns `view` with a new axis 0 of size 1, for an array on Axis::kNone.
TensorView AsOneRow(const TensorView& view);

}  // namespace internal
}  // namespace edgefold

#endif  // EDGEFOLD_KERNELS_TENSOR_H_
