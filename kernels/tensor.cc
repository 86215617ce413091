#include "kernels/tensor.h"

#include <algorithm>
#include <bit>

#include "kernels/errors.h"
#include "kernels/runtime/memory.h"

namespace edgefold {
namespace {

using internal::Fail;

// Above any address space, with room left to count bytes in an int64_t.
constexpr int64_t kMostElements = int64_t{1} << 57;

DType ReadType(DLDataType type) {
  if (type.lanes != 1 || type.bits < 8 || !std::has_single_bit(type.bits)) {
    Fail<TypeError>("elements must be scalars of 8, 16, 32, 64 or 128 bits, ",
                    "but have ", type.lanes, " lanes of ", type.bits, " bits");
  }
  return {type.code, type.bits};
}

// Throws if an offset into the view could overflow.
void CheckReach(const TensorView& view) {
  int64_t reach = 0;
  for (size_t axis = 0; axis < view.ndim() && view.size() > 0; ++axis) {
    int64_t step = 0;
    if (__builtin_mul_overflow(view.shape()[axis] - 1, view.strides()[axis],
                               &step) ||
        step < reach - kMostElements || step > kMostElements - reach) {
      Fail("a tensor of shape ", internal::ShapeString(view.shape()),
           " has the strides ", internal::ShapeString(view.strides()),
           ", which reach past any memory");
    }
    reach += std::max(step, -step);
  }
}

TensorView ReadTensor(const DLTensor& tensor) {
  internal::CheckAxes(tensor.ndim);
  if (tensor.ndim > 0 && tensor.shape == nullptr) {
    Fail("a DLTensor with ndim ", tensor.ndim, " has no shape");
  }
  if (tensor.byte_offset > uint64_t{kMostElements}) {
    Fail("a DLTensor's byte_offset of ", tensor.byte_offset,
         " is past any memory");
  }
  auto* const base = static_cast<std::byte*>(tensor.data);
  TensorView view(base == nullptr ? nullptr : base + tensor.byte_offset,
                  ReadType(tensor.dtype),
                  Shape(tensor.shape, tensor.shape + tensor.ndim),
                  tensor.strides == nullptr
                      ? Shape()
                      : Shape(tensor.strides, tensor.strides + tensor.ndim));
  CheckReach(view);
  return view;
}

const DLTensor& ReadVersioned(const DLManagedTensorVersioned& tensor) {
  if (tensor.version.major != DLPACK_MAJOR_VERSION) {
    Fail("a tensor must follow DLPack version ", DLPACK_MAJOR_VERSION,
         ", but follows version ", tensor.version.major);
  }
  return tensor.dl_tensor;
}

}  // namespace

TensorView::TensorView(void* data, DType dtype, Shape shape, Shape strides,
                       bool read_only)
    : data_(data),
      dtype_(dtype),
      read_only_(read_only),
      shape_(std::move(shape)),
      strides_(std::move(strides)),
      size_(internal::NumElements(shape_)) {
  if (data_ == nullptr && size_ > 0) {
    Fail("a tensor of shape ", internal::ShapeString(shape_), " has no data");
  }
  const bool row_major = strides_.empty() || size_ == 0;
  if (row_major) strides_.resize(ndim());
  if (strides_.size() != ndim()) {
    Fail("a tensor of ", ndim(), " axes has ", strides_.size(), " strides");
  }
  // DLPack producers may give a size-1 axis any stride, so normalise it.
  int64_t dense = 1;
  for (size_t axis = ndim(); axis-- > 0;) {
    if (row_major || shape_[axis] == 1) strides_[axis] = dense;
    dense *= std::max<int64_t>(shape_[axis], 1);
  }
}

TensorView::TensorView(const DLTensor& tensor)
    : TensorView(ReadTensor(tensor)) {
  device_ = tensor.device;
}

TensorView::TensorView(const DLManagedTensorVersioned& tensor)
    : TensorView(ReadVersioned(tensor)) {
  read_only_ = (tensor.flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
}

TensorView TensorView::On(Device device) const {
  TensorView view = *this;
  view.device_ =
      device.is_cpu() ? DLDevice{kDLCPU, 0} : DLDevice{kDLCUDA, device.index()};
  return view;
}

bool TensorView::IsContiguous(size_t first_axis) const {
  if (size_ == 0) return true;
  int64_t dense = 1;
  for (size_t axis = ndim(); axis-- > first_axis;) {
    if (strides_[axis] != dense) return false;
    dense *= shape_[axis];
  }
  return true;
}

namespace internal {

int64_t NumElements(std::span<const int64_t> shape) {
  int64_t product = 1;
  bool empty = false;
  for (const int64_t extent : shape) {
    if (extent < 0) Fail("the shape ", ShapeString(shape), " is negative");
    if (extent == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(product, extent, &product) ||
               product > kMostElements) {
      Fail<OutOfMemory>("no memory can hold an array of shape ",
                        ShapeString(shape));
    }
  }
  return empty ? 0 : product;
}

void CheckAxes(int64_t count) {
  constexpr int64_t kMostAxes = 64;  // As in NumPy and PyTorch.
  if (count < 0 || count > kMostAxes) {
    Fail("an array must have from 0 to ", kMostAxes, " axes, but has ", count);
  }
}

std::string ShapeString(std::span<const int64_t> shape) {
  std::string text = "(";
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    text += Concat(axis == 0 ? "" : ", ", shape[axis]);
  }
  return text + (shape.size() == 1 ? ",)" : ")");
}

Device DeviceOf(const TensorView& tensor, std::string_view argument) {
  const auto [type, id] = tensor.device();
  // Pinned memory is host memory.
  if (type == kDLCPU || type == kDLCUDAHost || type == kDLROCMHost) return {};
  if (type == kDLCUDA || type == kDLCUDAManaged) return Device::Cuda(id);
  Fail(argument, " must be on the cpu or a CUDA device, but is on DLPack ",
       "device type ", static_cast<int>(type));
}

void CheckDevice(const TensorView& tensor, Device device,
                 std::string_view argument) {
  if (const Device own = DeviceOf(tensor, argument); own != device) {
    Fail(argument, " must be on the graph's device, ", device.name(),
         ", but is on ", own.name(), "; move one of the two");
  }
}

void CheckOnCpu(const TensorView& tensor, std::string_view argument) {
  if (const Device own = DeviceOf(tensor, argument); !own.is_cpu()) {
    Fail(argument, " must be on the cpu, but is on ", own.name());
  }
}

TensorView Reinterpreted(const TensorView& base, DType dtype, Shape shape,
                         Shape strides) {
  return TensorView(base.data(), dtype, std::move(shape), std::move(strides),
                    base.read_only())
      .On(DeviceOf(base));
}

TensorView AsOneRow(const TensorView& view) {
  Shape shape = view.shape();
  Shape strides = view.strides();
  shape.insert(shape.begin(), 1);
  strides.insert(strides.begin(), 0);
  return Reinterpreted(view, view.dtype(), shape, strides);
}

}  // namespace internal
}  // namespace edgefold
