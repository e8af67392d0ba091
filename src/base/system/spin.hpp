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

}  // namespace railmpi
