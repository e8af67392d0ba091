/* Gives every pair of ranks a history, so that nothing is measured before it has been set up. */
#pragma once

#include <mpi.h>
#include <stdlib.h>

/* An all-to-all by sends, since a collective algorithm may spare most pairs. */
static inline void talk_to_all(int size, int rounds) {
  int rank, ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  char* buffer = calloc(2, size);
  if (buffer == NULL) MPI_Abort(MPI_COMM_WORLD, 1);
  MPI_Request sends[rounds];
  for (int distance = 1; distance < ranks; ++distance) {
    const int to = (rank + distance) % ranks, from = (rank + ranks - distance) % ranks;
    for (int i = 0; i < rounds; ++i) {
      MPI_Isend(buffer, size, MPI_BYTE, to, 0, MPI_COMM_WORLD, &sends[i]);
    }
    for (int i = 0; i < rounds; ++i) {
      MPI_Recv(buffer + size, size, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Waitall(rounds, sends, MPI_STATUSES_IGNORE);
  }
  free(buffer);
}
