// A graph's image is its CSR by destination, as one int32 array that holds no
// pointer and whose length depends only on the counts of nodes and edges. It
// can thus be an argument of a compiled program, or lie in shared memory. A
// graph of 3 nodes and 3 edges takes 96 words, each an int32:
//
//   [0, 16)   the header          [24, 60)  3 source ids, and zeros
//   [16, 24)  4 offsets as int64  [60, 96)  3 edge ids, and zeros
//
// Equal graphs have equal images. Exported programs store them, so this layout
// is a format with a version: a later release must still read it.

#ifndef EDGEFOLD_KERNELS_TOPOLOGY_GRAPH_IMAGE_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_GRAPH_IMAGE_H_

#include <array>
#include <cstdint>
#include <utility>

#include "kernels/array.h"
#include "kernels/topology/axis.h"
#include "kernels/topology/indices.h"

namespace edgefold::internal {

// The words that an id below `bound` takes.
inline int64_t WordsPerId(int64_t bound) { return NeedsWideIds(bound) ? 2 : 1; }

class GraphImage {
 public:
  // Throws if a count is out of range.
  static int64_t Length(const PerAxis<int64_t>& counts);

  // Where the ids of `axis` start, in words. kDst has none, and gives the end.
  // `Count` is an integer, or a compiler's symbol with its own WordsPerId.
  template <class Count>
  static Count StartOfIds(const PerAxis<Count>& counts, Axis axis) {
    Count start = (counts[Axis::kDst] + 1) * 2 + kHeaderWords;
    for (const Axis earlier : kStoredAxes) {
      if (earlier == axis || !HasIds(counts, earlier)) break;
      start = start + PaddedIds(counts) * WordsPerId(counts[earlier]);
    }
    return start;
  }

  // Allocates an image with its header. A Csr constructor fills in the rest.
  explicit GraphImage(const PerAxis<int64_t>& counts);

  // `words` is untrusted. Adopt checks all of it, and `words` must not change
  // afterwards.
  static void CheckHeader(const TensorView& words,
                          const PerAxis<int64_t>& counts);
  static GraphImage Adopt(Array words, const PerAxis<int64_t>& counts);

  const Array& words() const { return words_; }
  const PerAxis<int64_t>& counts() const { return header().counts; }

  int64_t* offsets() const;
  // Returns the id on `axis` at each position. `axis` must not be kDst.
  IndexArray Ids(Axis axis) const;

  // Whether each edge's id is its position.
  bool sorted() const { return header().sorted != 0; }
  void set_sorted(bool sorted) { header().sorted = sorted ? 1 : 0; }

 private:
  static constexpr int64_t kHeaderWords = 16;
  static constexpr std::array kStoredAxes = {Axis::kSrc, Axis::kEdge,
                                             Axis::kLabel};

  // Ids are padded to an even number, so that 64-bit ones stay aligned.
  template <class Count>
  static Count PaddedIds(const PerAxis<Count>& counts) {
    return (counts[Axis::kEdge] + kIdsOfPadding + 1) / 2 * 2;
  }

  struct Header {
    std::array<char, 8> magic;
    int64_t version;
    PerAxis<int64_t> counts;
    int64_t sorted;
    int64_t reserved;
  };

  explicit GraphImage(Array words) : words_(std::move(words)) {}

  Header& header() const { return *words_.data<Header>(); }
  void CheckIds() const;
  void CheckOrder() const;

  Array words_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_GRAPH_IMAGE_H_
