#include "sim/world/fiber.hpp"

#include <sys/mman.h>

// Null unless the program is built with AddressSanitizer.
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* to, size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** from,
                                                   size_t* size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* start, size_t size);
}

namespace railmpi::sim {
namespace {

constexpr std::size_t kStackSize = kMiB;
constexpr std::size_t kGuardSize = 64 * kKiB;

// makecontext() passes no pointer.
Fiber* resumed = nullptr;

void announce_switch(void** fake_stack, const void* to, std::size_t size) {
  if (__sanitizer_start_switch_fiber != nullptr) {
    __sanitizer_start_switch_fiber(fake_stack, to, size);
  }
}

void confirm_switch(void* fake_stack, const void** from, std::size_t* size) {
  if (__sanitizer_finish_switch_fiber != nullptr) {
    __sanitizer_finish_switch_fiber(fake_stack, from, size);
  }
}

// AddressSanitizer intercepts swapcontext(), and forgets what it knew of the whole stack.
[[gnu::noinline]] void swap(ucontext_t& from, const ucontext_t& to) {
  volatile bool returning = false;
  getcontext(&from);
  if (returning) return;
  returning = true;
  setcontext(&to);
}

}  // namespace

Fiber::Fiber(std::function<void()> body)
    : body_(std::move(body)), stack_(Mapping::anonymous(kStackSize)) {
  mprotect(stack_.data(), kGuardSize, PROT_NONE);
  getcontext(&own_);
  own_.uc_stack.ss_sp = stack_.data();
  own_.uc_stack.ss_size = kStackSize;
  makecontext(&own_, enter, 0);
}

// The outermost frames never return, and their poison would outlive the mapping.
Fiber::~Fiber() {
  if (__asan_unpoison_memory_region != nullptr) {
    __asan_unpoison_memory_region(stack_.data(), kStackSize);
  }
}

void Fiber::resume() {
  resumed = this;
  void* fake_stack = nullptr;
  announce_switch(&fake_stack, stack_.data(), kStackSize);
  swap(caller_, own_);
  confirm_switch(fake_stack, nullptr, nullptr);
}

void Fiber::suspend() {
  void* fake_stack = nullptr;
  announce_switch(finished_ ? nullptr : &fake_stack, caller_stack_, caller_stack_size_);
  swap(own_, caller_);
  confirm_switch(fake_stack, &caller_stack_, &caller_stack_size_);
}

void Fiber::enter() {
  Fiber& fiber = *resumed;
  confirm_switch(nullptr, &fiber.caller_stack_, &fiber.caller_stack_size_);
  fiber.body_();
  fiber.finished_ = true;
  fiber.suspend();
}

}  // namespace railmpi::sim
