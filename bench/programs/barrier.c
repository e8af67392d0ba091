/* Prints the mean time of a barrier, in microseconds. */
#include <mpi.h>
#include <stdio.h>

static double time_barriers(int count) {
  const double start = MPI_Wtime();
  for (int i = 0; i < count; ++i) MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Wtime() - start;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  /* The count doubles until a run is long enough: MPIs differ a thousandfold on crowded cores. */
  int count = 1;
  double seconds = 0;
  time_barriers(2);
  while (seconds < 0.3) {
    count *= 2;
    seconds = time_barriers(count);
    MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  }
  if (rank == 0) printf("%f\n", seconds / count * 1e6);
  MPI_Finalize();
  return 0;
}
