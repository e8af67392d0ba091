/* A library to preload, with which a process seems to have eight CPUs. */
#define _GNU_SOURCE
#include <sched.h>

int sched_getaffinity(pid_t pid, size_t cpusetsize, cpu_set_t* cpuset) {
  (void)pid;
  CPU_ZERO_S(cpusetsize, cpuset);
  for (int cpu = 0; cpu < 8; ++cpu) CPU_SET_S(cpu, cpusetsize, cpuset);
  return 0;
}
