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

// The one or two kernels that a task runs. A first kernel is needed to sum
// along the innermost axis, as dot does, or to gather scalar factors into CSR
// order. It fills a task-sized buffer, which the second reads as a term.
class Pipeline {
 public:
  // `out` is the output's features. See PlanMessage for `flatten_heads`.
  Pipeline(DType dtype, const std::vector<Term>& terms, const Shape& out,
           bool flatten_heads);

  // BufferOf finds the buffer's term by its pointer to `buffer_features_`.
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  // The number of elements that are computed for each edge.
  int64_t message_size() const { return (first_ ? *first_ : message_).size(); }
  // The message before any of it is buffered, or null if it sums its runs.
  const Message* whole() const {
    if (!first_) return &message_;
    return first_->sums_runs ? nullptr : &*first_;
  }
  int64_t out_size() const { return message_.out_size(); }

  // Allocates the buffers. Call it first, so that no task fails part way.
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
  // Fills the buffer for positions [begin, end), and returns the last message.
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
