#include "kernels/topology/graph_image.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <new>
#include <system_error>
#include <vector>

#include "kernels/errors.h"

namespace edgefold::internal {
namespace {

[[noreturn]] void Refuse() {
  Fail("graph must be as edgefold built it, but its array has been changed");
}

}  // namespace

int64_t GraphImage::Length(const PerAxis<int64_t>& counts) {
  for (const int64_t count : counts.values) {
    if (count < 0 || count > kMostRows) {
      Fail("a graph's counts must be from 0 to 2^56, but one is ", count);
    }
  }
  return StartOfIds(counts, Axis::kDst);
}

GraphImage::GraphImage(const PerAxis<int64_t>& counts)
    : words_(Array::Empty({Length(counts)}, kInt32)) {
  static_assert(sizeof(Header) == kHeaderWords * sizeof(int32_t));
  new (words_.data())
      Header{.key = {}, .counts = counts, .sorted = 0, .reserved = 0};
  if (getentropy(header().key.data(), sizeof(GraphKey)) != 0) {
    throw std::system_error(errno, std::generic_category(), "getentropy");
  }
  for (const Axis axis : kStoredAxes) {
    if (!HasIds(counts, axis)) continue;
    IndexArray ids = Ids(axis);
    for (int64_t i = counts[Axis::kEdge]; i < PaddedIds(counts); ++i) {
      ids.Set(i, 0);
    }
  }
}

GraphKey GraphImage::KeyOf(const TensorView& words,
                           const PerAxis<int64_t>& counts) {
  CheckOnCpu(words, "graph");
  if (words.dtype() != kInt32 || words.shape() != Shape{Length(counts)} ||
      !words.IsContiguous()) {
    Refuse();
  }
  Header header;
  std::memcpy(&header, words.data(), sizeof(header));
  if (header.counts.values != counts.values) Refuse();
  return header.key;
}

GraphImage GraphImage::Adopt(Array words, const PerAxis<int64_t>& counts) {
  KeyOf(words, counts);
  if (reinterpret_cast<uintptr_t>(words.data()) % alignof(Header) != 0)
    Refuse();
  GraphImage image(std::move(words));
  image.CheckBody();
  return image;
}

void GraphImage::CheckBody() const {
  const int64_t rows = counts()[Axis::kDst];
  const int64_t positions = offsets()[rows];
  if (offsets()[0] != 0 || positions > counts()[Axis::kEdge] ||
      !std::is_sorted(offsets(), offsets() + rows + 1)) {
    Refuse();
  }
  std::vector<bool> seen(counts()[Axis::kEdge]);
  for (const Axis axis : kStoredAxes) {
    if (!HasIds(counts(), axis)) continue;
    const IndexView ids = Ids(axis).view();
    for (int64_t i = 0; i < positions; ++i) {
      if (ids[i] < 0 || ids[i] >= counts()[axis]) Refuse();
      if (axis != Axis::kEdge) continue;
      if (seen[ids[i]]) Refuse();
      seen[ids[i]] = true;
    }
  }
}

int64_t* GraphImage::offsets() const {
  return reinterpret_cast<int64_t*>(words_.data<int32_t>() + kHeaderWords);
}

IndexArray GraphImage::Ids(Axis axis) const {
  if (!HasIds(counts(), axis)) return {};
  return IndexArray::Borrow(words_.data<int32_t>() + StartOfIds(counts(), axis),
                            counts()[axis]);
}

}  // namespace edgefold::internal
