#ifndef EDGEFOLD_KERNELS_TOPOLOGY_GPU_IMAGE_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_GPU_IMAGE_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "kernels/array.h"
#include "kernels/topology/axis.h"

namespace edgefold::internal {

// Ids and positions are int32 on a GPU, with room for a loop to overshoot.
inline constexpr int64_t kMostOnGpu = 2'000'000'000;

// The image of a graph on a GPU: one int32 array that holds a CSR by
// destination, one by source and, if there are labels, one by label. Its length
// depends only on the counts. Kernels need nothing else, so no call builds
// anything, and a compiled program needs no lookup that would wait for the GPU.
//
// A node's row is ordered by its edges' other end, and then by edge id. Edges
// that are in no row come after the last row.
class GpuImage {
 public:
  // What the host learnt while building the image. Kernels use these facts only
  // to take faster paths, so the defaults are correct for every graph.
  struct Facts {
    PerAxis<bool> has_hubs{{true, true, true, true}};
    // Each edge's id is its position by destination, and no two are parallel.
    bool is_canonical = false;
    // Some edge is in no row.
    bool has_padding = true;
  };

  // Where the memory of an image that the library built came from.
  struct Origin {
    // The stream in whose order the allocator reuses the memory.
    void* stream = nullptr;
    // False if the allocator takes it back when the call ends, as XLA's does.
    bool outlives_call = true;
    // Once this is set, releasing the memory waits for the device.
    std::atomic<bool> is_used_elsewhere = false;
  };

  // Throws if the counts are too large.
  static int64_t Length(const PerAxis<int64_t>& counts);

  // Where the CSR by `rows` starts, in words; kNone gives the end. `Count` is
  // an integer, or a compiler's symbol for one.
  template <class Count>
  static Count StartOfCsr(const PerAxis<Count>& counts, Axis rows) {
    const int64_t axes_with_ids = HasIds(counts, Axis::kLabel) ? 4 : 3;
    Count start = 0;
    for (const Axis earlier : {Axis::kDst, Axis::kSrc, Axis::kLabel}) {
      if (earlier == rows || !HasIds(counts, earlier)) break;
      start = start + Padded(counts[earlier] + 1) + Padded(counts[earlier]) +
              Padded(counts[Axis::kEdge]) * axes_with_ids;
    }
    return start;
  }

  // Checks the type and the length of `words`.
  GpuImage(Array words, const PerAxis<int64_t>& counts,
           std::shared_ptr<Origin> origin = nullptr);

  const Array& words() const { return words_; }
  const PerAxis<int64_t>& counts() const { return counts_; }
  const Facts& facts() const { return facts_; }
  void set_facts(const Facts& facts) { facts_ = facts; }

  bool outlives_call() const { return !origin_ || origin_->outlives_call; }
  // Must be called for any work that reads the image and is not waited for.
  void NoteUseOn(void* stream) const;

  // The arrays of the CSR that is grouped by `rows`. RowOrder lists the rows so
  // that neighbours are about equally long. Ids returns null for kLabel if the
  // graph has no labels.
  int32_t* Offsets(Axis rows) const;
  int32_t* RowOrder(Axis rows) const;
  int32_t* Ids(Axis rows, Axis axis) const;

  // Cached cuSPARSE descriptors and preprocessing; see cuda/cusparse/route.cc.
  std::shared_ptr<void>& cusparse_plans() const { return cusparse_plans_; }

 private:
  // Each array starts on a multiple of 16 bytes.
  template <class Count>
  static Count Padded(const Count& words) {
    return (words + 3) / 4 * 4;
  }

  Array words_;
  PerAxis<int64_t> counts_;
  std::shared_ptr<Origin> origin_;
  Facts facts_;
  mutable std::shared_ptr<void> cusparse_plans_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_GPU_IMAGE_H_
