// Runs softmax or attention over a CSR, as tasks with scratch EdgeBuffers.
//
// With 8 heads, a task with `first` 7 and `offsets` {100, 103, 105} has rows 7
// and 8, and buffers of 5 x 8 values. Attend writes the 40 scores to a buffer,
// normalises them into weights, and sums the weighted values into the two rows.

#ifndef EDGEFOLD_KERNELS_CPU_ATTENTION_ROW_PASS_H_
#define EDGEFOLD_KERNELS_CPU_ATTENTION_ROW_PASS_H_

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "kernels/context.h"
#include "kernels/cpu/attention/edge_buffer.h"
#include "kernels/cpu/hubs.h"
#include "kernels/cpu/schedule.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cpu {

class RowPass {
 public:
  struct Task {
    std::span<const int64_t> offsets;
    int64_t first;  // Its first row or, for a segment of a hub, its number.
    bool is_segment;
    int64_t first_row;  // For a segment, its hub.
    int worker;
    std::span<EdgeBuffer> buffers;  // They cover `offsets`.
  };
  using Body = std::function<void(const Task&)>;

  // An output, wide or of `dtype`, whose rows are sums over their edges.
  class Sums {
   public:
    // `out` must come from WritableAs, and must not be empty.
    Sums(const RowPass& pass, const TensorView& out);

    Sink For(const Task& task) const;
    // Writes the hubs' rows, once every segment has run.
    void Finish() const;

   private:
    const RowPass& pass_;
    Sink sink_;
    int64_t width_;
    HubPartials partials_;
  };

  // An edge costs about `message_size` elements.
  RowPass(const Context& context, const Topology& topology, Axis axis,
          DType dtype, int64_t heads, int64_t message_size, int buffers);

  const RowSchedule& schedule() const { return schedule_; }
  int64_t num_rows() const { return csr_.num_rows(); }
  int64_t num_workers() const { return std::ssize(buffers_); }
  DType dtype() const { return dtype_; }
  int64_t heads() const { return heads_; }

  IndexView Ids(Axis axis) const { return topology_.Ids(context_, csr_, axis); }
  // These view an array from ReadableAs or WritableAs by position.
  Term Rows(const TensorView& array, Axis axis) const;
  Sink EdgeSink(const TensorView& array) const;

  void Run(const Body& body);
  void RunSegments(const Body& body);  // Runs only the hubs' tasks.

 private:
  RowSchedule::Task Adapt(const Body& body, bool is_segment);

  const Context& context_;
  const Topology& topology_;
  const Csr& csr_;
  Axis axis_;
  DType dtype_;
  int64_t heads_;
  RowSchedule schedule_;
  std::vector<std::vector<EdgeBuffer>> buffers_;  // By worker.
};

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_ATTENTION_ROW_PASS_H_
