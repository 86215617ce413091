#include "kernels/system/interrupts.h"

#include <ctime>
#include <utility>

namespace edgefold::internal {
namespace {

constexpr int64_t kMillisecondsBetweenChecks = 250;

thread_local InterruptCheck* newest = nullptr;

// The coarse clock takes only a few nanoseconds to read.
int64_t Milliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

InterruptCheck::InterruptCheck(void (*check)())
    : check_(check), outer_(std::exchange(newest, this)) {}

InterruptCheck::~InterruptCheck() { newest = outer_; }

void InterruptCheck::Poll() {
  InterruptCheck* const own = newest;
  if (own == nullptr || own->check_ == nullptr) return;
  const int64_t now = Milliseconds();
  if (now < own->due_) return;
  const bool is_first = own->due_ == 0;
  own->due_ = now + kMillisecondsBetweenChecks;
  if (!is_first) own->check_();
}

}  // namespace edgefold::internal
