#ifndef EDGEFOLD_KERNELS_CPU_REDUCE_PIPELINE_H_
#define EDGEFOLD_KERNELS_CPU_REDUCE_PIPELINE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/cpu/simd/dispatch.h"
#include "kernels/cpu/simd/message.h"
#include "kernels/dtype.h"
#include "kernels/runtime/memory.h"

namespace edgefold::internal::cpu {

// The kernels that one task runs. Most messages need one. Two kinds first fill
// a buffer the size of a task, which then is a term of the last kernel: sums
// along the innermost axis, as by dot; and scalar factors that are out of
// order.
class Pipeline {
 public:
  // `out` is the output's features. See PlanMessage for `flatten_heads`.
  Pipeline(DType dtype, const std::vector<Term>& terms, const Shape& out,
           bool flatten_heads);

  // The buffer's term points into the Pipeline, and is known by that.
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  // The elements that one edge costs, and that one output row has.
  int64_t message_size() const { return (first_ ? *first_ : message_).size(); }
  // The message as planned, before any of it is buffered; null for sums of
  // runs.
  const Message* whole() const {
    if (!first_) return &message_;
    return first_->sums_runs ? nullptr : &*first_;
  }
  int64_t out_size() const { return message_.out_size(); }

  // Call this first, so that no task can fail once the output is written to.
  void Reserve(int64_t workers, int64_t most_edges);

  void MapEdges(int64_t begin, int64_t end, const Sink& out, int worker);
  void ReduceRows(const Reduction& reduction, const Sink& out, int worker);

 private:
  struct Workspace {
    Buffer<std::byte> buffer;
    Message message;
  };

  void BufferSums(const std::vector<Term>& terms, const Shape& out);
  void BufferScalars();
  void DotHeads(int64_t begin, int64_t end, std::byte* out) const;
  Term BufferTerm(int64_t width) const;
  Term& BufferOf(Message& message) const;
  // The message of the last kernel, for the positions [begin, end).
  const Message& Prepare(int64_t begin, int64_t end, int worker);

  DType dtype_;
  const Kernels& kernels_;
  std::optional<Message> first_;  // Fills the buffer.
  bool dots_heads_ = false;       // Whether sum_heads does that.
  Shape buffer_features_;
  Message message_;
  std::vector<Workspace> workspaces_;
};

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_REDUCE_PIPELINE_H_
