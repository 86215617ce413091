#include "kernels/context.h"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <exception>
#include <new>
#include <utility>

#include "kernels/errors.h"
#include "kernels/runtime/memory.h"
#include "kernels/runtime/threads.h"
#include "kernels/system/interrupts.h"

namespace edgefold {
namespace {

std::atomic<int> requested_threads = 0;

int CheckedThreadCount(int num_threads) {
  if (num_threads < 1 || num_threads > internal::kMostThreads) {
    internal::Fail("the number of threads must be from 1 to ",
                   internal::kMostThreads, ", but is ", num_threads);
  }
  return num_threads;
}

// The tasks that one worker starts on. Neighbouring tasks write neighbouring
// memory, so a worker finishes its own range before it helps with the others.
struct alignas(internal::kCacheLine) TaskRange {
  std::atomic<int64_t> next;
  int64_t end = 0;
};

}  // namespace

void SetNumThreads(int num_threads) {
  requested_threads = CheckedThreadCount(num_threads);
}

int GetNumThreads() {
  const int requested = requested_threads;
  return requested > 0 ? requested : internal::DefaultThreadCount();
}

Context::Context() : Context(GetNumThreads()) {}

Context::Context(int num_threads)
    : Context(num_threads, internal::LaunchWorkers) {}

Context::Context(int num_threads, Launcher launcher)
    : num_threads_(CheckedThreadCount(num_threads)),
      launcher_(std::move(launcher)) {}

Context Context::WithStream(void* stream, Allocator allocator) const {
  Context context = *this;
  context.stream_ = stream;
  context.allocator_ = std::move(allocator);
  return context;
}

void Context::RunTasks(int64_t count,
                       const std::function<void(int64_t, int)>& task) const {
  const int workers = static_cast<int>(std::min<int64_t>(num_threads_, count));
  const std::unique_ptr<TaskRange[]> ranges(
      workers > 1 ? new (std::nothrow) TaskRange[workers] : nullptr);
  if (ranges == nullptr) {
    for (int64_t i = 0; i < count; ++i) {
      internal::InterruptCheck::Poll();
      task(i, 0);
    }
    return;
  }
  for (int i = 0; i < workers; ++i) {
    ranges[i].next = count * i / workers;
    ranges[i].end = count * (i + 1) / workers;
  }
  // Each thread has its own setting for flushing denormals. Workers adopt the
  // caller's, or the result would depend on which thread ran a task.
  std::fenv_t callers_settings;
  std::fegetenv(&callers_settings);
  std::atomic<bool> failed = false;
  std::exception_ptr error;
  const auto work = [&](int worker) {
    std::fenv_t own_settings;
    std::fegetenv(&own_settings);
    std::fesetenv(&callers_settings);
    try {
      for (int i = 0; i < workers; ++i) {
        TaskRange& range = ranges[(worker + i) % workers];
        for (int64_t next = range.next++; next < range.end && !failed;
             next = range.next++) {
          if (worker == 0) internal::InterruptCheck::Poll();
          task(next, worker);
        }
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
    std::fesetenv(&own_settings);
  };
  launcher_(workers, std::cref(work));
  if (error) std::rethrow_exception(error);
}

void Context::RunRanges(
    int64_t count, int64_t grain,
    const std::function<void(int64_t, int64_t)>& body) const {
  grain = std::max<int64_t>(grain, 1);
  if (count <= grain) {
    if (count > 0) body(0, count);
    return;
  }
  ParallelFor((count + grain - 1) / grain, [&](int64_t i, int /*worker*/) {
    body(i * grain, std::min(count, (i + 1) * grain));
  });
}

}  // namespace edgefold
