// Comes before Highway's own headers. It has a file compiled once for the baseline of the
// architecture and, on x86-64, once for AVX2. A file that gains from AVX-512 asks for that as well,
// by defining RAILMPI_WITH_AVX512 first.
#pragma once

#include "datatype/instruction_set.hpp"

#define RAILMPI_BASELINES (HWY_NEON | HWY_NEON_WITHOUT_AES | HWY_EMU128 | HWY_SCALAR)
#ifdef RAILMPI_WITH_AVX512
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | RAILMPI_BASELINES))
#define RAILMPI_WIDEST N_AVX3
#else
#define HWY_DISABLED_TARGETS (~(HWY_AVX2 | RAILMPI_BASELINES))
#define RAILMPI_WIDEST N_AVX2
#endif
// With these, the processor needs only what instruction_set.cpp looks for.
#define HWY_DISABLE_PCLMUL_AES
#define HWY_DISABLE_F16C
// Nothing then refers to libhwy.
#define HWY_IS_DEBUG_BUILD 0
#ifdef __x86_64__
// Otherwise a build for one processor, by -march, would lack the narrower forms.
#define HWY_COMPILE_ALL_ATTAINABLE
#else
#define HWY_COMPILE_ONLY_STATIC
#endif

#include <hwy/detect_targets.h>

// Older versions lack these targets.
#ifndef HWY_NEON_WITHOUT_AES
#define HWY_NEON_WITHOUT_AES 0
#endif
#ifndef HWY_EMU128
#define HWY_EMU128 0
#endif

#if defined(__aarch64__) && (HWY_STATIC_TARGET & (HWY_NEON | HWY_NEON_WITHOUT_AES)) == 0
#error "Highway has not chosen NEON"
#endif

// The best form of a function for this processor.
#ifdef __x86_64__
#define RAILMPI_BEST(function)                                           \
  (instruction_set == InstructionSet::kAvx512 ? RAILMPI_WIDEST::function \
   : instruction_set == InstructionSet::kAvx2 ? N_AVX2::function         \
                                              : HWY_STATIC_DISPATCH(function))
#else
#define RAILMPI_BEST(function) HWY_STATIC_DISPATCH(function)
#endif
