#include "tests/cuda/emulator/fiber.h"

// Saves the registers that the System V ABI has a callee keep, and swaps
// stacks.
extern "C" void SwitchStacks(void** saved, void* next);
asm(R"(
  .text
  .hidden SwitchStacks
  .type SwitchStacks, @function
SwitchStacks:
  .irp name, rbp, rbx, r12, r13, r14, r15
  push %\name
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp name, r15, r14, r13, r12, rbx, rbp
  pop %\name
  .endr
  ret
)");

namespace edgefold::emulator {

Fiber::Fiber(void (*entry)()) {
  // Not a power of two, or the tops of all stacks would share their cache sets.
  constexpr size_t kBytes = (1 << 20) + 1088;
  constexpr int kSavedRegisters = 6;
  stack_ = std::make_unique_for_overwrite<std::byte[]>(kBytes);
  // Above `entry` is the return address of its supposed caller.
  void** return_address = reinterpret_cast<void**>(stack_.get() + kBytes) - 2;
  *return_address = reinterpret_cast<void*>(entry);
  top_ = static_cast<void*>(return_address - kSavedRegisters);
}

void Fiber::SwitchTo(const Fiber& next) { SwitchStacks(&top_, next.top_); }

}  // namespace edgefold::emulator
