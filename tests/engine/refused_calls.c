/* Large messages before and after the kernel starts to refuse system calls, as a container's
 * filter does. Usage: refused_calls RANK-MASK CALL... */
#define _GNU_SOURCE
#include "refusal.h"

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
