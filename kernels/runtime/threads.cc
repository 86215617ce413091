#include "kernels/runtime/threads.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>

#include <Eigen/ThreadPool>
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <future>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <semaphore>
#include <utility>

#include "kernels/runtime/cpu_quota.h"
#include "kernels/system/cgroups.h"

namespace edgefold::internal {
namespace {

using Worker = std::function<void(int)>;

// The host's OpenMP entry points, which GNU, LLVM and Intel all provide. They
// are looked up, not linked: some PyTorch wheels rename their libgomp, so
// linking one would load a second runtime.
struct OpenMp {
  void (*parallel)(void (*body)(void*), void* data, unsigned threads,
                   unsigned flags);
  int (*max_threads)();
  int (*thread_number)();
};

// Allocates this thread's thread-local data now, or returns false if memory is
// short. glibc would do so on first use, such as a throw, and abort on failure.
bool ReserveThreadLocals() {
  constexpr size_t kAmple = size_t{64} << 10;
  void* volatile room = std::malloc(kAmple);
  if (room == nullptr) return false;
  std::free(room);
  [[maybe_unused]] thread_local volatile int ours;
  ours = std::uncaught_exceptions();
  return true;
}

// If a thread cannot start, Eigen's pool joins the earlier ones, and would hang
// as they wait for work. So no thread enters the pool until all exist.
class AllOrNoThreads : public Eigen::StlThreadEnvironment {
 public:
  explicit AllOrNoThreads(int count) : missing_(count) {}

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
  EnvThread* CreateThread(std::function<void()> work) {
    std::unique_ptr<EnvThread>
        thread;  // Outlives the catch: destroying it joins.
    try {
      thread =
          std::make_unique<EnvThread>([start = start_, work = std::move(work)] {
            start->has_room = ReserveThreadLocals();
            start->reported.release();
            if (start->all.get()) work();
          });
      start_->reported.acquire();
      if (!start_->has_room) throw std::bad_alloc();
      if (--missing_ == 0) start_->verdict.set_value(true);
      return thread.release();
    } catch (...) {
      start_->verdict.set_value(false);
      throw;
    }
  }

 private:
  struct Start {
    std::atomic<bool> has_room = false;  // Set by the newest thread.
    std::binary_semaphore reported{0};
    std::promise<bool> verdict;
    std::shared_future<bool> all = verdict.get_future();
  };

  int missing_;
  // The pool copies this object, and every copy must see the same state.
  std::shared_ptr<Start> start_ = std::make_shared<Start>();
};

using ThreadPool = Eigen::ThreadPoolTempl<AllOrNoThreads>;

struct Pool {
  std::mutex mutex;
  std::shared_ptr<ThreadPool> threads;
};

std::atomic<const OpenMp*> host_openmp = nullptr;

// Never destroyed, as a kernel may be running at exit.
Pool* pool = new Pool();

// Whether the process was forked, with no exec, before this library was loaded.
bool LoadedInForkedChild() {
  constexpr unsigned long kForkedWithoutExec = 0x40;  // NOLINT(*-runtime-int)
  char stat[256] = {};
  FILE* file = std::fopen("/proc/self/stat", "re");
  if (file == nullptr) return false;
  const size_t length = std::fread(stat, 1, sizeof(stat) - 1, file);
  std::fclose(file);
  // The flags are the seventh field after the parenthesised name.
  const char* field = length > 0 ? std::strrchr(stat, ')') : nullptr;
  for (int i = 0; i < 7 && field != nullptr; ++i) {
    field = std::strchr(field + 1, ' ');
  }
  return field != nullptr &&
         (std::strtoul(field, nullptr, 10) & kForkedWithoutExec) != 0;
}

// A forked child has none of its parent's threads. GNU OpenMP and the old
// pool's destructor would wait for them for ever, so the child uses a new pool.
bool forked = LoadedInForkedChild();
[[maybe_unused]] const int kForkHook = pthread_atfork(nullptr, nullptr, [] {
  forked = true;
  pool = new Pool();
});

std::optional<int> CountInEnvironment() {
  const char* setting = std::getenv("OMP_NUM_THREADS");
  const int64_t count = setting ? std::strtol(setting, nullptr, 10) : 0;
  if (count < 1 || count > kMostThreads) return std::nullopt;
  return static_cast<int>(count);
}

// The most threads that a container's CPU quota can keep busy. OpenMP runtimes
// ignore the quota, so it also bounds their count, unless the user set that.
int MostUnderQuota() {
  static const int most = [] {
    const std::optional<int64_t> limit = CgroupCpuLimit();
    cpu_set_t own;
    const bool binds = limit && (sched_getaffinity(0, sizeof(own), &own) != 0 ||
                                 *limit < CPU_COUNT(&own));
    if (!binds || CountInEnvironment()) return kMostThreads;
    return static_cast<int>(std::min<int64_t>(*limit, kMostThreads));
  }();
  return most;
}

// As in the host's own calls, OpenMP aborts if it cannot start a thread.
void LaunchOnOpenMp(const OpenMp& openmp, int count, const Worker& worker) {
  auto body = [&] {
    const int number = openmp.thread_number();
    if (number < count) worker(number);
  };
  // A team smaller than the host's makes GNU OpenMP end the spare threads.
  openmp.parallel([](void* data) { (*static_cast<decltype(body)*>(data))(); },
                  &body, std::max(count, openmp.max_threads()), 0);
}

// Returns a pool of at least `count` threads. If the system cannot start that
// many, it returns the previous, smaller pool, or null.
std::shared_ptr<ThreadPool> PoolOf(int count) {
  const std::scoped_lock lock(pool->mutex);
  if (pool->threads && pool->threads->NumThreads() >= count)
    return pool->threads;
  try {
    pool->threads = std::make_shared<ThreadPool>(count, AllOrNoThreads(count));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
  return pool->threads;
}

void LaunchOnPool(int count, const Worker& worker) {
  const std::shared_ptr<ThreadPool> threads = PoolOf(count - 1);
  count = threads ? std::min(count, threads->NumThreads() + 1) : 1;
  Eigen::Barrier finished(count - 1);
  const auto help = [&](int number) {
    worker(number);
    finished.Notify();
  };
  for (int number = 1; number < count; ++number) {
    threads->Schedule([&help, number] { help(number); });
  }
  worker(0);
  finished.Wait();
}

// Finds the definition that the library's own calls reach. One in the global
// scope, such as from LD_PRELOAD, comes before those of its dependencies.
template <class Function>
bool Find(void* library, const char* name, Function& function) {
  void* const own = dlsym(library, name);
  if (own == nullptr) return false;
  void* const global = dlsym(RTLD_DEFAULT, name);
  function = reinterpret_cast<Function>(global != nullptr ? global : own);
  return true;
}

}  // namespace

bool ShareOpenMpWith(const std::string& path) {
  // The handle is never closed, so that the runtime stays loaded.
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  OpenMp openmp{};
  if (library == nullptr || !Find(library, "GOMP_parallel", openmp.parallel) ||
      !Find(library, "omp_get_max_threads", openmp.max_threads) ||
      !Find(library, "omp_get_thread_num", openmp.thread_number)) {
    return false;
  }
  // OpenMP has a count for each thread, and a new thread starts with the
  // default. PyTorch's at::get_num_threads() first gives it the user's count.
  Find(library, "_ZN2at15get_num_threadsEv", openmp.max_threads);
  host_openmp = new OpenMp(openmp);
  return true;
}

int DefaultThreadCount() {
  static const int cpus = CountInEnvironment().value_or(CpuQuota());
  const OpenMp* openmp = host_openmp;
  return std::clamp(openmp != nullptr ? openmp->max_threads() : cpus, 1,
                    MostUnderQuota());
}

void LaunchWorkers(int count, const Worker& worker) {
  const OpenMp* openmp = host_openmp;
  // A team that is larger than the quota would spend the quota on spinning.
  if (openmp != nullptr && !forked &&
      openmp->max_threads() <= MostUnderQuota()) {
    LaunchOnOpenMp(*openmp, count, worker);
  } else {
    LaunchOnPool(count, worker);
  }
}

}  // namespace edgefold::internal
