// Cuts a CSR into tasks of about equal cost. A task is either a part, which is
// a range of whole rows, or a segment of a hub. A hub is a row of more than
// kSegmentEdges (2,048) edges, and a segment is up to that many of them.
//
// For u_mul_e_sum over 64 features, EdgesPerTask is 1,639. A graph of 1,000
// rows and 20,000 edges then has 13 parts. If one row has 5,000 edges, the
// parts skip it, and three more tasks take 2,048, 2,048 and 904 of its edges.

#ifndef EDGEFOLD_KERNELS_CPU_SCHEDULE_H_
#define EDGEFOLD_KERNELS_CPU_SCHEDULE_H_

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "kernels/context.h"
#include "kernels/topology/csr.h"

namespace edgefold::internal::cpu {

// How many edges make a task, when each costs `message_size` elements: enough
// to hide the cost of handing it out, and few enough to balance the threads.
int64_t EdgesPerTask(int64_t message_size);

class RowSchedule {
 public:
  struct Hub {
    int64_t row;
    int64_t first_segment;
    int64_t end_segment;
  };
  // Reduces the rows that `offsets` delimits. `first` is the first of those
  // rows or, for a segment, its number.
  using Task = std::function<void(std::span<const int64_t> offsets,
                                  int64_t first, int worker)>;

  RowSchedule(const Csr& csr, int64_t message_size, bool split_hubs);

  std::span<const Hub> hubs() const { return hubs_; }
  const Hub& HubOf(int64_t segment) const;
  int64_t num_segments() const {
    return hubs_.empty() ? 0 : hubs_.back().end_segment;
  }
  int64_t num_tasks() const { return parts_ + num_segments(); }
  // No call of a Task gets more edges than this.
  int64_t MostEdges() const;

  void Run(const Context& context, const Task& rows, const Task& segment) const;
  void RunSegments(const Context& context, const Task& segment) const;

 private:
  void RunPart(int64_t part, int worker, const Task& rows) const;
  void RunSegment(int64_t number, int worker, const Task& segment) const;

  const Csr& csr_;
  int64_t parts_;
  std::vector<Hub> hubs_;
};

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_SCHEDULE_H_
