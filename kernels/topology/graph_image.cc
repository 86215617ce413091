#include "kernels/topology/graph_image.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>
#include <vector>

#include "kernels/errors.h"

namespace edgefold::internal {
namespace {

constexpr std::array kMagic = {'e', 'd', 'g', 'e', 'f', 'o', 'l', 'd'};
constexpr int64_t kVersion = 1;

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
  new (words_.data()) Header{.magic = kMagic,
                             .version = kVersion,
                             .counts = counts,
                             .sorted = 0,
                             .reserved = 0};
  for (const Axis axis : kStoredAxes) {
    if (!HasIds(counts, axis)) continue;
    IndexArray ids = Ids(axis);
    for (int64_t i = counts[Axis::kEdge]; i < PaddedIds(counts); ++i) {
      ids.Set(i, 0);
    }
  }
}

void GraphImage::CheckHeader(const TensorView& words,
                             const PerAxis<int64_t>& counts) {
  CheckOnCpu(words, "graph");
  if (words.dtype() != kInt32 || words.ndim() != 1 ||
      words.size() < kHeaderWords || !words.IsContiguous()) {
    Refuse();
  }
  Header header;
  std::memcpy(&header, words.data(), sizeof(header));
  if (header.magic != kMagic) Refuse();
  if (header.version > kVersion) {
    Fail("this graph was written by a later release of edgefold, in format ",
         header.version, ", and this release reads up to format ", kVersion,
         "; upgrade edgefold");
  }
  if (header.version < 1 || header.counts.values != counts.values ||
      words.size() != Length(counts)) {
    Refuse();
  }
}

GraphImage GraphImage::Adopt(Array words, const PerAxis<int64_t>& counts) {
  CheckHeader(words, counts);
  if (reinterpret_cast<uintptr_t>(words.data()) % alignof(Header) != 0)
    Refuse();
  GraphImage image(std::move(words));
  image.CheckIds();
  image.CheckOrder();
  return image;
}

void GraphImage::CheckIds() const {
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
      if (seen[ids[i]] || (sorted() && ids[i] != i)) Refuse();
      seen[ids[i]] = true;
    }
    for (int64_t i = positions; i < PaddedIds(counts()); ++i) {
      if (ids[i] != 0) Refuse();
    }
  }
}

// Panels rely on each row being ordered by source, and ties on the edge ids.
void GraphImage::CheckOrder() const {
  const IndexView src = Ids(Axis::kSrc).view();
  const IndexView edges = Ids(Axis::kEdge).view();
  for (int64_t row = 0; row < counts()[Axis::kDst]; ++row) {
    for (int64_t i = offsets()[row] + 1; i < offsets()[row + 1]; ++i) {
      if (std::pair(src[i], edges[i]) < std::pair(src[i - 1], edges[i - 1]))
        Refuse();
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
