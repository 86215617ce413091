#ifndef EDGEFOLD_KERNELS_CPU_REDUCE_PIPELINE_H_
#define EDGEFOLD_KERNELS_CPU_REDUCE_PIPELINE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/cpu/reduce/packer.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/cpu/simd/message.h"
#include "kernels/dtype.h"
#include "kernels/runtime/memory.h"

namespace edgefold::internal::cpu {

// The kernels that a task runs. The usual messages have a loop of their own,
// which reads the operands where they are, once any scalar factors have been
// gathered into the task's order. A Packer forms every other message.
class Pipeline {
 public:
  // `out` is the output's features. `reducer` is kNone if it is on the edges.
  Pipeline(DType dtype, const std::vector<Term>& terms, const Shape& out,
           Reducer reducer);

  // The number of elements that are computed for each edge.
  int64_t message_size() const { return message_.size(); }
  int64_t out_size() const { return message_.out_size(); }
  // Returns null if the message is packed.
  const Message* direct() const { return packer_ ? nullptr : &message_; }

  // Allocates the buffers. Call it first, so that no task fails part way.
  void Reserve(int64_t workers, int64_t most_edges);

  void MapEdges(Range positions, const Sink& out, int worker);
  void ReduceRows(const Reduction& reduction, const Sink& out, int worker);

 private:
  struct Workspace {
    Buffer<std::byte> memory;
    std::byte* values;
    std::byte* spare;
    std::byte* carry;
    Message message;  // With `values` in place of its scalars.
  };

  // Gathers any scalars, and returns the message for a loop of its own.
  const Message& Prepare(Range positions, int worker);

  DType dtype_;
  const Kernels& kernels_;
  Message message_;
  std::optional<Packer> packer_;
  std::optional<Packer> scalars_;
  std::vector<Workspace> workspaces_;
};

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_REDUCE_PIPELINE_H_
