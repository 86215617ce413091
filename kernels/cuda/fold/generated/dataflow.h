// A pass, restated for a team of lanes (see lanes.h). Slots give way to values,
// each of which one step computes in registers. A copy disappears unless it
// moves elements between lanes. Then the value goes to a buffer in shared
// memory, and the reader fetches its elements from there. Scoring two heads and
// weighing their values is:
//
//   value 0  = Read(k[src])       value 1 = Read(q[dst])
//   value 2  = Mul(value 0, value 1)
//   buffer 0 = ReduceRuns(value 2)
//   value 4  = Read(buffer 0, each element repeated along its head)

#ifndef EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_DATAFLOW_H_
#define EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_DATAFLOW_H_

#include <cstdint>
#include <vector>

#include "kernels/dtype.h"
#include "kernels/message/pass.h"

namespace edgefold::internal::cuda {

// An array, a buffer or a constant, from `offset` on.
struct Memory {
  enum class Kind : uint8_t { kNone, kArray, kBuffer, kConstant };

  Kind kind = Kind::kNone;
  int index = 0;
  int lookup = -1;
  int64_t offset = 0;

  friend auto operator<=>(const Memory&, const Memory&) = default;
};

// Where each element of three nested loops is, in its simplest form.
struct Indexing {
  Indexing() = default;
  Indexing(PerLoop loop_extents, PerLoop loop_steps);

  int64_t size() const { return extents[0] * extents[1] * extents[2]; }
  bool is_contiguous() const {
    return size() == 1 || (size() == extents[2] && steps[2] == 1);
  }
  bool is_constant() const { return steps == PerLoop{}; }
  // Whether each element lies after the one before it.
  bool is_ascending() const;

  PerLoop extents = {1, 1, 1};
  PerLoop steps = {};

  friend auto operator<=>(const Indexing&, const Indexing&) = default;
};

struct Step {
  // Each is named after its function in lanes.h, apart from kSink.
  enum class Code : uint8_t {
    kRead,
    kInsert,
    kMap,
    kReduceAll,
    kReduceMiddle,
    kMultiply,
    kWon,
    kDropoutFactors,
    // The rest give no value.
    kShare,
    kReduceRuns,
    kWrite,
    kSink,
  };

  Code code;
  int64_t size;  // Of its value or, if it gives none, of the one that it takes.
  const Instruction* instruction = nullptr;  // Which has any further details.
  std::vector<int> values = {};              // The steps whose values it takes.
  std::vector<Memory> from = {};
  Memory to = {};
  Indexing indexing = {};  // Of `from` in a kRead or kInsert, or else of `to`.
  Elementwise function = Elementwise::kAdd;

  bool is_output() const { return code >= Code::kWrite; }
};

struct Dataflow {
  // `pass` must outlive it.
  Dataflow(const Pass& pass, DType wide_type);

  // How a value of `size` elements is dealt to the lanes.
  int PackOf(int64_t size) const;
  int64_t RegistersOf(int64_t size) const;

  DType wide;
  int lanes;
  std::vector<Step> steps;  // Each after those that it reads.
  std::vector<int64_t> buffer_sizes;
};

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_DATAFLOW_H_
