#ifndef EDGEFOLD_KERNELS_GRAPH_IMAGE_H_
#define EDGEFOLD_KERNELS_GRAPH_IMAGE_H_

#include <array>
#include <cstdint>
#include <utility>

#include "kernels/array.h"
#include "kernels/axis.h"
#include "kernels/indices.h"

namespace edgefold::internal {

// Random, so that no two graphs share one, in any process.
using GraphKey = std::array<uint64_t, 2>;

// A graph's CSR by destination, as one int32 array that holds no pointer and
// whose length depends only on the counts. In this form a graph is an argument
// of a compiled program, or lies in shared memory.
class GraphImage {
 public:
  static int64_t Length(const PerAxis<int64_t>& counts);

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

#endif  // EDGEFOLD_KERNELS_GRAPH_IMAGE_H_
