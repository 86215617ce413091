#include "kernels/topology/indices.h"

#include <cstring>
#include <type_traits>
#include <utility>

#include "kernels/errors.h"
#include "kernels/topology/padding.h"

namespace edgefold::internal {
namespace {

// A caller's booleans are read as bytes, since they may be other than 0 and 1.
template <class T>
IndexArray Import(const Context& context, const TensorView& ids,
                  const uint8_t* mask, std::string_view argument,
                  IdRange range) {
  const auto read = [data = ids.data(),
                     step = ids.strides()[0] * int64_t{sizeof(T)}](int64_t i) {
    T id;
    std::memcpy(&id, data + i * step, sizeof(T));
    return id;
  };
  // The lowest bad position, so that the message is the same on every run.
  std::atomic<int64_t> first_bad = ids.size();
  // One unsigned comparison checks both ends of the range.
  const int64_t lowest =
      std::is_signed_v<T> ? range.lowest : std::max<int64_t>(range.lowest, 0);
  const uint64_t length = static_cast<uint64_t>(range.bound) - lowest;
  IndexArray copy = Tabulate(
      context, ids.size(), range.bound,
      [read, mask, lowest, length, &first_bad](int64_t i) {
        if (mask != nullptr && mask[i] == 0) return int64_t{-1};
        const T id = read(i);
        if (static_cast<uint64_t>(id) - lowest >= length) [[unlikely]] {
          int64_t seen = first_bad;
          while (i < seen && !first_bad.compare_exchange_weak(seen, i)) {
          }
        }
        return static_cast<int64_t>(id);
      });
  if (const int64_t i = first_bad; i < ids.size()) {
    Fail(argument, "[", i, "] must be at least ", range.lowest, " and below ",
         range.bound, ", ", range.bound_name, ", but is ", read(i));
  }
  return copy;
}

const uint8_t* BytesOf(const EdgeMask& mask) {
  return mask ? mask->data<uint8_t>() : nullptr;
}

template <class Signed>
auto ImporterFor(DType dtype) {
  return dtype.code == kDLInt ? Import<Signed>
                              : Import<std::make_unsigned_t<Signed>>;
}

}  // namespace

IndexArray::IndexArray(int64_t size, int64_t bound) {
  Buffer<std::byte> memory =
      AllocateBytes(size + kIdsOfPadding, NeedsWideIds(bound) ? 8 : 4);
  *this = Borrow(memory.get(), bound);
  owned_ = std::move(memory);
  for (int64_t i = 0; i < kIdsOfPadding; ++i) Set(size + i, 0);
}

IndexArray IndexArray::Borrow(void* memory, int64_t bound) {
  IndexArray ids;
  if (NeedsWideIds(bound)) {
    ids.wide_ = static_cast<int64_t*>(memory);
  } else {
    ids.narrow_ = static_cast<int32_t*>(memory);
  }
  return ids;
}

int64_t CountIds(const TensorView& ids, std::string_view argument) {
  const int64_t size = ids.dtype().size();
  if (!ids.dtype().is_integer() ||
      (size != 1 && size != 2 && size != 4 && size != 8)) {
    Fail<TypeError>(argument, " must hold integers, but is ",
                    ids.dtype().name(), "; convert it to int64 first");
  }
  if (ids.ndim() != 1) {
    Fail(argument, " must be 1-D, but has shape ", ShapeString(ids.shape()));
  }
  return ids.size();
}

IndexArray ImportIds(const Context& context, const TensorView& ids,
                     std::string_view argument, IdRange range) {
  return ImportMaskedIds(context, ids, std::nullopt, argument, range);
}

IndexArray ImportMaskedIds(const Context& context, const TensorView& ids,
                           const EdgeMask& mask, std::string_view argument,
                           IdRange range) {
  CountIds(ids, argument);
  if (!DeviceOf(ids, argument).is_cpu()) {
    return ImportMaskedIds(context, CopyToHost(ids, context), mask, argument,
                           range);
  }
  if (mask && !DeviceOf(*mask).is_cpu()) {
    return ImportMaskedIds(context, ids, CopyToHost(*mask, context), argument,
                           range);
  }
  const DType dtype = ids.dtype();
  const auto import_ids = dtype.bits == 64   ? ImporterFor<int64_t>(dtype)
                          : dtype.bits == 32 ? ImporterFor<int32_t>(dtype)
                          : dtype.bits == 16 ? ImporterFor<int16_t>(dtype)
                                             : ImporterFor<int8_t>(dtype);
  return import_ids(context, ids, BytesOf(mask), argument, range);
}

TensorView ViewOfIds(IndexView ids, int64_t size) {
  return ids.narrow != nullptr ? TensorView(ids.narrow, {size})
                               : TensorView(ids.wide, {size});
}

}  // namespace edgefold::internal
