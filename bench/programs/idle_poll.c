/* After all ranks have talked, rank 0 probes for a message that never comes, and prints how often.
 * Callgrind counts the instructions within counted_polls(). */
#include <mpi.h>
#include <stdio.h>

#include "talk.h"

enum { kPolls = 20000, kRounds = 40, kUnusedTag = 1 };

static void poll_often(void) {
  for (int i = 0, found; i < kPolls; ++i) {
    MPI_Iprobe(MPI_ANY_SOURCE, kUnusedTag, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  }
}

__attribute__((noipa)) void counted_polls(void) { poll_often(); }

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  talk_to_all(8, kRounds);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    poll_often();
    counted_polls();
    printf("%d\n", kPolls);
  }
  /* The others wait here without sending to rank 0. */
  MPI_Bcast(&rank, 1, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
