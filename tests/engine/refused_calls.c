/* Large messages before and after the kernel starts to refuse system calls, as a container's
 * filter does. Usage: refused_calls RANK-MASK CALL... */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../mpi/check.h"

static unsigned number_of(const char* call) {
  if (strcmp(call, "process_vm_readv") == 0) return SYS_process_vm_readv;
  if (strcmp(call, "process_vm_writev") == 0) return SYS_process_vm_writev;
  CHECK(strcmp(call, "membarrier") == 0);
  return SYS_membarrier;
}

static void refuse(unsigned call) {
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

/* The sender is away at first in one round, which brings in its service thread. */
static void bounce(int seed) {
  enum { kSize = 5 * 1024 * 1024 + 5 };
  char* data = allocate(kSize);
  for (int round = 0; round < 6; ++round) {
    if (world_rank == round % 2) {
      MPI_Request request;
      fill_pattern(data, kSize, seed + round);
      MPI_Isend(data, kSize, MPI_BYTE, 1 - world_rank, 0, MPI_COMM_WORLD, &request);
      if (round == 4) usleep(50000);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
      MPI_Recv(data, kSize, MPI_BYTE, 1 - world_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      CHECK(has_pattern(data, kSize, seed + round));
    }
  }
  free(data);
}

int main(int argc, char** argv) {
  start_test();
  bounce(0);
  if (strtol(argv[1], NULL, 10) & (1 << world_rank)) {
    for (int i = 2; i < argc; ++i) refuse(number_of(argv[i]));
  }
  bounce(100);
  return finish_test();
}
