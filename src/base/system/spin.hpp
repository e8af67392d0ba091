#pragma once

namespace railmpi {

// For between two looks at memory that another core will write. Fewer loads in flight let that core
// keep its line long enough to write it, and leave fewer to undo when it has.
[[gnu::always_inline]] inline void relax_cpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// Takes a line for writing, so that a later store need not wait for the readers to give it up.
[[gnu::always_inline]] inline void claim_line(const void* line) {
#ifdef __x86_64__
  asm volatile("prefetchw %0" : : "m"(*static_cast<const char*>(line)));
#else
  __builtin_prefetch(line, 1);
#endif
}

}  // namespace railmpi
