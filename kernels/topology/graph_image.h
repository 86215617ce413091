#ifndef EDGEFOLD_KERNELS_TOPOLOGY_GRAPH_IMAGE_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_GRAPH_IMAGE_H_

#include <array>
#include <cstdint>
#include <utility>

#include "kernels/array.h"
#include "kernels/topology/axis.h"
#include "kernels/topology/indices.h"

namespace edgefold::internal {

// Random, so that no two graphs share one, in any process.
using GraphKey = std::array<uint64_t, 2>;

// A graph's CSR by destination, as one int32 array that holds no pointer and
// whose length depends only on the counts. In this form a graph is an argument
// of a compiled program, or lies in shared memory.
class GraphImage {
 public:
  // Throws if a count is out of range.
  static int64_t Length(const PerAxis<int64_t>& counts);

  // Where the ids of `axis` start, in words. kDst has none, and gives the end.
  // `Count` is an integer, or a compiler's symbol for one.
  template <class Count>
  static Count StartOfIds(const PerAxis<Count>& counts, Axis axis) {
    Count start = (counts[Axis::kDst] + 1) * 2 + kHeaderWords;
    for (const Axis earlier : kStoredAxes) {
      if (earlier == axis || !HasIds(counts, earlier)) break;
      start =
          start + PaddedIds(counts) * (NeedsWideIds(counts[earlier]) ? 2 : 1);
    }
    return start;
  }

  // With a new key, and otherwise for a Csr to fill in.
  explicit GraphImage(const PerAxis<int64_t>& counts);

  // These check the header of `words`, which may hold anything. Adopt checks
  // all the rest too, and `words` must not change afterwards.
  static GraphKey KeyOf(const TensorView& words,
                        const PerAxis<int64_t>& counts);
  static GraphImage Adopt(Array words, const PerAxis<int64_t>& counts);

  const Array& words() const { return words_; }
  const GraphKey& key() const { return header().key; }
  const PerAxis<int64_t>& counts() const { return header().counts; }

  int64_t* offsets() const;
  // By position, for any axis but kDst.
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
    GraphKey key;
    PerAxis<int64_t> counts;
    int64_t sorted;
    int64_t reserved;
  };

  explicit GraphImage(Array words) : words_(std::move(words)) {}

  Header& header() const { return *words_.data<Header>(); }
  void CheckBody() const;

  Array words_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_GRAPH_IMAGE_H_
