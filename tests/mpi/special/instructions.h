/* Counts the instructions that a function runs, by the trap flag of x86-64. Unlike a time, the
 * count does not depend on what else the machine does. */
#ifndef INSTRUCTIONS_H
#define INSTRUCTIONS_H

#include <signal.h>

static volatile long instructions_run;

static void count_an_instruction(int signal) {
  (void)signal;
  ++instructions_run;
}

static inline long instructions_of(void (*function)(void)) {
  enum { kTrapFlag = 0x100 };
  sigaction(SIGTRAP, &(struct sigaction){.sa_handler = count_an_instruction}, NULL);
  instructions_run = 0;
  __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | kTrapFlag);
  function();
  __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~(unsigned long long)kTrapFlag);
  return instructions_run;
}

#endif
