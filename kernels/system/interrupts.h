// How a caller stops a long call, as Python does for Ctrl-C.

#ifndef EDGEFOLD_KERNELS_SYSTEM_INTERRUPTS_H_
#define EDGEFOLD_KERNELS_SYSTEM_INTERRUPTS_H_

#include <cstdint>

namespace edgefold::internal {

// While this is the thread's newest InterruptCheck, the parallel loops that the
// thread starts call `check` between two tasks, four times a second. To stop
// the loop, `check` throws. It may be null, which makes loops run to their end.
class InterruptCheck {
 public:
  explicit InterruptCheck(void (*check)());
  InterruptCheck(const InterruptCheck&) = delete;
  InterruptCheck& operator=(const InterruptCheck&) = delete;
  ~InterruptCheck();

  // Calls this thread's check, if it has one and the time has come.
  static void Poll();

 private:
  void (*check_)();
  InterruptCheck* outer_;
  int64_t due_ = 0;  // In milliseconds. The first Poll sets it.
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_SYSTEM_INTERRUPTS_H_
