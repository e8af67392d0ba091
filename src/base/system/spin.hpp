#pragma once

#include <cstdint>

namespace railmpi {

// For a wait that may be long, such as one for a lock. It leaves the core to its other thread.
[[gnu::always_inline]] inline void relax_cpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// For between two looks at memory that another core will write. One load at a time lets that core
// keep its line long enough to write it, and leaves none to undo when it has. A pause would do that
// too, but takes half as long as the line's move.
[[gnu::always_inline]] inline void finish_look() {
#if defined(__x86_64__)
  __builtin_ia32_lfence();
#else
  relax_cpu();
#endif
}

// Whether the caller is within so many of the processor's ticks, which are about half a nanosecond,
// of the moment at which this was made. It is never so where there is no such clock.
class Moment {
 public:
#ifdef __x86_64__
  static Moment now() { return Moment(static_cast<std::uint32_t>(__builtin_ia32_rdtsc())); }
  bool is_within(std::uint32_t ticks) const { return now().ticks_ - ticks_ < ticks; }
#else
  static Moment now() { return Moment(0); }
  bool is_within(std::uint32_t /*ticks*/) const { return false; }
#endif

 private:
  explicit Moment(std::uint32_t ticks) : ticks_(ticks) {}

  std::uint32_t ticks_;
};

// Takes a line for writing, so that a later store need not wait for the readers to give it up.
[[gnu::always_inline]] inline void claim_line(const void* line) {
#ifdef __x86_64__
  asm volatile("prefetchw %0" : : "m"(*static_cast<const char*>(line)));
#else
  __builtin_prefetch(line, 1);
#endif
}

}  // namespace railmpi
