#include "autograd/mpi/buckets.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "kernels/layout/element_types.h"
#include "kernels/mpi/reduction.h"
#include "kernels/runtime/memory.h"

namespace edgefold::internal {
namespace {

// Some elements of one gradient, and where they lie in a bucket.
struct Piece {
  const HostGradient* gradient;
  int64_t first;
  int64_t count;
  int64_t place;
};

struct Bucket {
  DType dtype;
  int64_t count = 0;
  std::vector<Piece> pieces;
};

// Small gradients share a bucket, and a large one spans several.
std::vector<Bucket> FillBuckets(std::span<const HostGradient> gradients,
                                int64_t bytes) {
  std::vector<Bucket> buckets;
  for (const DType wide : {kFloat32, kFloat64}) {
    const int64_t capacity = bytes / wide.size();
    int64_t room = 0;
    for (const HostGradient& gradient : gradients) {
      if (Widen(gradient.dtype) != wide) continue;
      for (int64_t first = 0; first < gradient.count;) {
        if (room == 0) {
          buckets.push_back({wide, 0, {}});
          room = capacity;
        }
        Bucket& bucket = buckets.back();
        const int64_t count = std::min(room, gradient.count - first);
        bucket.pieces.push_back({&gradient, first, count, bucket.count});
        bucket.count += count;
        first += count;
        room -= count;
      }
    }
  }
  return buckets;
}

void Pack(const Piece& piece, double weight, std::byte* bucket) {
  VisitFeatureType(piece.gradient->dtype, [&]<class T>() {
    Wide<T>* to = reinterpret_cast<Wide<T>*>(bucket) + piece.place;
    // The gradient of an empty batch may be NaN, and must not count.
    if (piece.gradient->in == nullptr || weight == 0) {
      std::fill_n(to, piece.count, 0);
      return;
    }
    const T* from =
        reinterpret_cast<const T*>(piece.gradient->in) + piece.first;
    const auto factor = static_cast<Wide<T>>(weight);
    for (int64_t i = 0; i < piece.count; ++i) {
      to[i] = Convert<Wide<T>>(from[i]) * factor;
    }
  });
}

void Unpack(const Piece& piece, const std::byte* bucket) {
  VisitFeatureType(piece.gradient->dtype, [&]<class T>() {
    const auto* from = reinterpret_cast<const Wide<T>*>(bucket) + piece.place;
    T* to = reinterpret_cast<T*>(piece.gradient->out) + piece.first;
    for (int64_t i = 0; i < piece.count; ++i) to[i] = Convert<T>(from[i]);
  });
}

}  // namespace

void ReduceInBuckets(const Collective& collective,
                     std::span<const HostGradient> gradients, double weight,
                     double divisor) {
  const int64_t bytes = ReductionBytes(collective.size());
  const std::vector<Bucket> buckets = FillBuckets(gradients, bytes);
  // Take at least a huge page, which another rank on this machine reads faster.
  const Buffer<std::byte> memory = Allocate<std::byte>(std::max<int64_t>(
      std::min(std::ssize(buckets), kPipelineDepth) * bytes, 2 << 20));
  const auto memory_of = [&](int64_t i) {
    return &memory[i % kPipelineDepth * bytes];
  };

  const auto start = [&](int64_t i) {
    std::byte* data = memory_of(i);
    for (const Piece& piece : buckets[i].pieces) Pack(piece, weight, data);
    return std::make_unique<Reduction>(
        collective, divisor == 1 ? Reducer::kSum : Reducer::kMean,
        buckets[i].dtype, buckets[i].count, divisor, data, data);
  };
  Pipeline(std::ssize(buckets), start, [&](int64_t i) {
    for (const Piece& piece : buckets[i].pieces) {
      Unpack(piece, memory_of(i));
    }
  });
}

}  // namespace edgefold::internal
