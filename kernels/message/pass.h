// A Pass is one walk over the edges, or over the rows of some other domain. Its
// instructions are the same for every device, and each acts on a whole block of
// these items at once. Summing relu(x[src] + w[edge]) is:
//
//   slot 0  = Add(x[src], w[edge])
//   slot 1  = Relu(slot 0)
//   out[dst] += slot 1
//
// An operand is read where it lies, so a gather copies nothing.

#ifndef EDGEFOLD_KERNELS_MESSAGE_PASS_H_
#define EDGEFOLD_KERNELS_MESSAGE_PASS_H_

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/message/expression.h"
#include "kernels/topology/indices.h"

namespace edgefold::internal {

// How an item finds its row of an array: by its id on the axis `via`, and then
// through the plan's array `map`, if there is one.
struct Lookup {
  Axis via;
  int map = -1;

  friend bool operator==(const Lookup&, const Lookup&) = default;
};

// A number for each of an instruction's three nested loops, outermost first.
using PerLoop = std::array<int64_t, 3>;

// Where each item's elements are. All distances count elements.
struct Register {
  enum class Home : uint8_t {
    kSlot,      // Scratch memory for one block, in the wide type.
    kArray,     // One of the plan's arrays.
    kConstant,  // One of the pass's constants.
  };

  Home home = Home::kConstant;
  int index = 0;
  int lookup = -1;     // Without one, every item has the same row of an array.
  int64_t offset = 0;  // From the start of the row.
  int64_t stride = 0;  // From one item of a slot to the next.
  PerLoop steps = {0, 0, 1};

  bool is_uniform() const { return home != Home::kSlot && lookup < 0; }
};

// No vector on any target has more elements than this. A kMap whose innermost
// loop is shorter has only slots that it reads whole, and uniform scalars, so
// it can run as one loop over the block.
inline constexpr int64_t kWidestVector = 16;

struct Instruction {
  // The comments give `extents` as (i, j, k). Only kCopy reads or writes an
  // array on the edges that does not have the wide type, and only whole rows.
  enum class Code : uint8_t {
    kCopy,  // out[i, j, k] = in[i, j, k]
    kMap,   // out[j, k] = function(in...[j, k]). An inner step is 0 or 1.
    // out[i, k] = the reducer over j of in[i, j, k]. With two operands k is 1,
    // and it sums their product.
    kReduceFeatures,
    kMatmul,   // (i, j, k) @ (i, k, columns)
    kOuter,    // (i, j, k) transposed @ (i, j, columns)
    kWon,      // out[k] = whether the item is the winner in[k]
    kDropout,  // out[k] = the factor for head k, with the seed `in`, whose
               // lookup finds the edge
    // The rest are sinks. Each combines the items of every row of the walk or,
    // if its `out` has no lookup, all the items. It writes its whole array.
    kReduce,      // Of in[j, k], or of a product of two such.
    kCount,       // The number of items.
    kProductSum,  // The sum or mean of a kMatmul.
    kOuterSum,    // The sum of a kOuter.
  };

  Code code;
  PerLoop extents = {1, 1, 1};
  std::vector<Register> in = {};
  Register out = {};
  int64_t columns = 1;
  Elementwise function = Elementwise::kAdd;
  Reducer reducer = Reducer::kSum;
  bool absorbing = false;  // For any product, as in elementwise.h.
  int winners = -1;        // The array in which a max or min records them.
  double rate = 0;         // Of dropout.

  bool is_sink() const { return code >= Code::kReduce; }
  bool is_product() const {
    return code == Code::kMatmul || code == Code::kOuter ||
           code >= Code::kProductSum;
  }
  // The number of elements that it gives for each item or, as a sink, each row.
  int64_t out_size() const {
    const auto [i, j, k] = extents;
    if (code == Code::kReduceFeatures) return i * k;
    if (code == Code::kMatmul || code == Code::kProductSum)
      return i * j * columns;
    if (code == Code::kOuter || code == Code::kOuterSum) return i * k * columns;
    return i * j * k;
  }
};

struct Pass {
  Domain items = kEdges;
  // The sinks' rows, and the lookup that finds them. With none it is -1, and
  // the items may come in any fixed order.
  Domain rows = kShared;
  int row_lookup = -1;
  // If set, it pays to visit items that agree on this lookup together, since
  // they share a matrix, and every sink allows that.
  int sort_lookup = -1;
  std::vector<Lookup> lookups;
  std::vector<int64_t> slot_sizes;  // For one item.
  std::vector<double> constants;
  std::vector<Instruction> instructions;
};

// Each names an array once. The first leaves out maps.
std::vector<int> ArraysReadBy(const Pass& pass);
std::vector<int> ArraysWrittenBy(const Pass& pass);

// What one run of a plan gives its passes.
struct PassArguments {
  DType wide_type;
  // By the plan's numbers. An array that the pass does not use may be null.
  std::span<const ArraySpec> specs;
  std::span<const TensorView* const> arrays;
  std::span<const IndexArray> maps;  // Likewise, checked and on the host.
  int64_t num_items;                 // Including any padding.
  int64_t num_rows;                  // Of the pass's `rows`.
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_PASS_H_
