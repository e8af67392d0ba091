// Comes before Highway's own headers. It has a file compiled once for the baseline of the
// architecture and, on x86-64, once for AVX2; wider vectors would only wait for memory.
#pragma once

#define HWY_DISABLED_TARGETS (~(HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
// With these, AVX2 itself is all that the processor needs, and nothing refers to libhwy.
#define HWY_DISABLE_PCLMUL_AES
#define HWY_DISABLE_BMI2_FMA
#define HWY_DISABLE_F16C
#define HWY_IS_DEBUG_BUILD 0

// The best form of a function for this processor.
#ifdef __x86_64__
#define RAILMPI_BEST(function) \
  (__builtin_cpu_supports("avx2") ? N_AVX2::function : HWY_STATIC_DISPATCH(function))
#else
#define HWY_COMPILE_ONLY_STATIC
#define RAILMPI_BEST(function) HWY_STATIC_DISPATCH(function)
#endif
