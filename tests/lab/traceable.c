/* Each rank reads a word of its neighbour's memory, as a single copy does. */
#define _GNU_SOURCE
#include <sys/uio.h>
#include <unistd.h>

#include "../mpi/check.h"

int main(void) {
  start_test();
  int word = world_rank, seen = -1;
  struct {
    pid_t process;
    struct iovec place;
  } other = {getpid(), {&word, sizeof word}};
  MPI_Sendrecv_replace(&other, sizeof other, MPI_BYTE, 1 - world_rank, 0, 1 - world_rank, 0,
                       MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  const struct iovec here = {&seen, sizeof seen};
  process_vm_readv(other.process, &here, 1, &other.place, 1, 0);
  CHECK_EQUAL(seen, 1 - world_rank);
  MPI_Barrier(MPI_COMM_WORLD);
  return finish_test();
}
