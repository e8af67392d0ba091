/* Ranks 0 and 1 are on one host, and greet each rank of the other in turn, twice. Rank 0 goes
 * first, so that the peers have made their buffers, and rank 1 makes its own with the first peer.
 * Prints the mean by which rank 1's first round trip to the others is the longer, in milliseconds.
 */
#include <mpi.h>
#include <stdio.h>

enum { kCallers = 2 };

static double round_trip(int peer) {
  const double start = MPI_Wtime();
  MPI_Sendrecv(NULL, 0, MPI_BYTE, peer, 0, NULL, 0, MPI_BYTE, peer, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  return MPI_Wtime() - start;
}

static double greet_all(int size) {
  double extra = 0;
  for (int peer = kCallers; peer < size; ++peer) {
    const double first = round_trip(peer);
    const double second = round_trip(peer);
    if (peer > kCallers) extra += first - second;
  }
  return extra / (size - kCallers - 1);
}

int main(int argc, char** argv) {
  int rank = 0, size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0) {
    greet_all(size);
    MPI_Send(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else if (rank == 1) {
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("%f\n", greet_all(size) * 1e3);
    MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
  } else {
    for (int trip = 0; trip < 2 * kCallers; ++trip) {
      MPI_Recv(NULL, 0, MPI_BYTE, trip / 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Send(NULL, 0, MPI_BYTE, trip / 2, 0, MPI_COMM_WORLD);
    }
  }
  MPI_Finalize();
  return 0;
}
