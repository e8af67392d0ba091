/* Rank 0 greets each other rank in turn, twice. Prints, in milliseconds, the mean by which the
 * first round trip is the longer. The first peer is left out, for which rank 0 makes its buffers.
 */
#include <mpi.h>
#include <stdio.h>

static double round_trip(int peer) {
  const double start = MPI_Wtime();
  MPI_Sendrecv(NULL, 0, MPI_BYTE, peer, 0, NULL, 0, MPI_BYTE, peer, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  return MPI_Wtime() - start;
}

int main(int argc, char** argv) {
  int rank = 0, size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0) {
    double extra = 0;
    for (int peer = 1; peer < size; ++peer) {
      const double first = round_trip(peer);
      const double second = round_trip(peer);
      if (peer > 1) extra += first - second;
    }
    printf("%f\n", extra / (size - 2) * 1e3);
  } else {
    for (int trip = 0; trip < 2; ++trip) {
      MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
  }
  MPI_Finalize();
  return 0;
}
