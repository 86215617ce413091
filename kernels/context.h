#ifndef EDGEFOLD_KERNELS_CONTEXT_H_
#define EDGEFOLD_KERNELS_CONTEXT_H_

#include <cstdint>
#include <functional>

namespace edgefold {

// The thread count of a default Context. Until it is set, it follows the host's
// OpenMP runtime if one is in use, else OMP_NUM_THREADS, else the CPUs that the
// process may run on.
void SetNumThreads(int num_threads);
int GetNumThreads();

// The threads that a call runs on. Results never depend on it.
class Context {
 public:
  using Worker = std::function<void(int worker)>;
  // Calls `worker` with 0, and with any other distinct numbers below `count`,
  // concurrently if it can, and returns when all those calls have.
  using Launcher = std::function<void(int count, const Worker& worker)>;

  Context();
  // Uses the library's own threads.
  explicit Context(int num_threads);
  // Uses the caller's threads.
  Context(int num_threads, Launcher launcher);

  int num_threads() const { return num_threads_; }

  // Runs task(0, worker) to task(count - 1, worker). No two concurrent calls
  // share a `worker`, which is below num_threads(). Rethrows a task's error.
  void ParallelFor(int64_t count,
                   const std::function<void(int64_t, int)>& task) const;

  // Covers [0, count) with calls body(begin, end) of at most `grain` items.
  void ParallelRanges(int64_t count, int64_t grain,
                      const std::function<void(int64_t, int64_t)>& body) const;

 private:
  int num_threads_;
  Launcher launcher_;
};

}  // namespace edgefold

#endif  // EDGEFOLD_KERNELS_CONTEXT_H_
