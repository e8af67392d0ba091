/* All other ranks send large messages to rank 0 at once, which prints how many of them wrote to its
 * memory through the kernel. Usage: many_senders [CALL TO REFUSE] */
#define _GNU_SOURCE
#include <sys/uio.h>

#include "refusal.h"

enum { kSize = 16 * 1024 * 1024 + 3 };

static int has_written;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t process_vm_writev(pid_t pid, const struct iovec* from, unsigned long from_count,
                          const struct iovec* to, unsigned long to_count, unsigned long flags) {
  const long written = syscall(SYS_process_vm_writev, pid, from, from_count, to, to_count, flags);
  if (written > 4096) has_written = 1;
  return written;
}

int main(int argc, char** argv) {
  start_test();
  if (argc > 1) refuse(number_of(argv[1]));
  char* data = allocate((size_t)kSize * (world_rank == 0 ? world_size : 1));
  MPI_Request* requests = allocate(world_size * sizeof(MPI_Request));
  if (world_rank != 0) {
    fill_pattern(data, kSize, world_rank);
    MPI_Isend(data, kSize, MPI_BYTE, 0, 0, MPI_COMM_WORLD, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
  } else {
    for (int rank = 1; rank < world_size; ++rank) {
      MPI_Probe(rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    for (int rank = 1; rank < world_size; ++rank) {
      MPI_Irecv(data + (size_t)kSize * rank, kSize, MPI_BYTE, rank, 0, MPI_COMM_WORLD,
                &requests[rank]);
    }
    MPI_Waitall(world_size - 1, requests + 1, MPI_STATUSES_IGNORE);
    for (int rank = 1; rank < world_size; ++rank) {
      CHECK(has_pattern(data + (size_t)kSize * rank, kSize, rank));
    }
  }
  int writers = 0;
  MPI_Reduce(&has_written, &writers, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
  if (world_rank == 0) printf("%d\n", writers);
  free(requests);
  free(data);
  return finish_test();
}
