#include "kernels/topology/gpu_image.h"

#include <utility>

#include "kernels/errors.h"

namespace edgefold::internal {

int64_t GpuImage::Length(const PerAxis<int64_t>& counts) {
  for (const int64_t count : counts.values) {
    if (count < 0 || count > kMostOnGpu) {
      Fail("a graph on a GPU must have at most ", kMostOnGpu,
           " nodes and as many edges, but this one has ", count);
    }
  }
  return StartOfCsr(counts, Axis::kNone);
}

GpuImage::GpuImage(Array words, const PerAxis<int64_t>& counts,
                   std::shared_ptr<Origin> origin)
    : words_(std::move(words)), counts_(counts), origin_(std::move(origin)) {
  if (words_.dtype() != kInt32 || words_.shape() != Shape{Length(counts)} ||
      !words_.IsContiguous()) {
    Fail("graph must be as edgefold built it, but its array has been changed");
  }
}

void GpuImage::NoteUseOn(void* stream) const {
  // The handle cudaStreamPerThread names another stream in every thread.
  constexpr uintptr_t kPerThread = 2;
  if (origin_ && (stream != origin_->stream ||
                  reinterpret_cast<uintptr_t>(stream) == kPerThread)) {
    origin_->is_used_elsewhere.store(true, std::memory_order_relaxed);
  }
}

int32_t* GpuImage::Offsets(Axis rows) const {
  return words_.data<int32_t>() + StartOfCsr(counts_, rows);
}

int32_t* GpuImage::RowOrder(Axis rows) const {
  return Offsets(rows) + Padded(counts_[rows] + 1);
}

int32_t* GpuImage::Ids(Axis rows, Axis axis) const {
  if (!HasIds(counts_, axis)) return nullptr;
  return RowOrder(rows) + Padded(counts_[rows]) +
         static_cast<int64_t>(axis) * Padded(counts_[Axis::kEdge]);
}

}  // namespace edgefold::internal
