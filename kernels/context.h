#ifndef EDGEFOLD_KERNELS_CONTEXT_H_
#define EDGEFOLD_KERNELS_CONTEXT_H_

#include <cstdint>
#include <functional>
#include <memory>

namespace edgefold {

// The thread count of a default Context. Until it is set, it follows the host's
// OpenMP runtime if one is in use, else OMP_NUM_THREADS, else the CPUs that the
// process may run on.
void SetNumThreads(int num_threads);
int GetNumThreads();

// The threads that a call runs on or, for a graph on a GPU, the stream. Results
// never depend on it.
class Context {
 public:
  using Worker = std::function<void(int worker)>;
  // Calls `worker` with 0, and with any other distinct numbers below `count`,
  // concurrently if it can, and returns when all those calls have.
  using Launcher = std::function<void(int count, const Worker& worker)>;

  // Returns device memory, aligned to 64 bytes, or throws if there is none.
  // Work queued on the stream from now on may use it. The library releases it
  // once the last such work is queued, which may be before that work has run.
  // A graph keeps its memory for as long as it lives.
  using Allocator = std::function<std::shared_ptr<void>(int64_t bytes)>;

  Context();
  // Uses the library's own threads.
  explicit Context(int num_threads);
  // Uses the caller's threads.
  Context(int num_threads, Launcher launcher);

  // `stream` is a cudaStream_t; until it is set, it is the legacy default one.
  // Without an allocator, memory comes from cudaMallocAsync, and the stream
  // must outlive the results.
  Context WithStream(void* stream, Allocator allocator = {}) const;

  int num_threads() const { return num_threads_; }
  void* stream() const { return stream_; }
  const Allocator& allocator() const { return allocator_; }

  // The two loops below are for the library's own use. They never fail for lack
  // of memory or threads, so a call that has begun its output can finish it.

  // Runs task(0, worker) to task(count - 1, worker). No two concurrent calls
  // share a `worker`, which is below num_threads(). Rethrows a task's error.
  template <class Task>
  void ParallelFor(int64_t count, const Task& task) const {
    RunTasks(count, std::cref(task));
  }

  // Covers [0, count) with calls body(begin, end) of at most `grain` items.
  template <class Body>
  void ParallelRanges(int64_t count, int64_t grain, const Body& body) const {
    RunRanges(count, grain, std::cref(body));
  }

 private:
  void RunTasks(int64_t count,
                const std::function<void(int64_t, int)>& task) const;
  void RunRanges(int64_t count, int64_t grain,
                 const std::function<void(int64_t, int64_t)>& body) const;

  int num_threads_;
  Launcher launcher_;
  void* stream_ = nullptr;
  Allocator allocator_;
};

}  // namespace edgefold

#endif  // EDGEFOLD_KERNELS_CONTEXT_H_
