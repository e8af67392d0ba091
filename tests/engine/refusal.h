/* Makes the kernel refuse a system call, as a container's filter does. Needs _GNU_SOURCE. */
#ifndef REFUSAL_H
#define REFUSAL_H

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../mpi/check.h"

static inline unsigned number_of(const char* call) {
  if (strcmp(call, "process_vm_readv") == 0) return SYS_process_vm_readv;
  if (strcmp(call, "process_vm_writev") == 0) return SYS_process_vm_writev;
  CHECK(strcmp(call, "membarrier") == 0);
  return SYS_membarrier;
}

static inline void refuse(unsigned call) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {LENGTH(steps), steps};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) == 0);
  CHECK(syscall(call, 0, 0, 0, 0, 0, 0) == -1 && errno == EPERM);
}

#endif
