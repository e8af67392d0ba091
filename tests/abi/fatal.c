/* Makes the mistake that its argument names, under the default error handler. */
#include <mpi.h>
#include <string.h>

int main(int argc, char** argv) {
  const char* mistake = argc > 1 ? argv[1] : "";
  int rank = 0;
  if (strcmp(mistake, "early") == 0) MPI_Barrier(MPI_COMM_WORLD);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1 && strcmp(mistake, "rank") == 0) MPI_Send(&rank, 1, MPI_INT, 9, 0, MPI_COMM_WORLD);
  if (rank == 1 && strcmp(mistake, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 7);
  MPI_Finalize();
  if (rank == 1 && strcmp(mistake, "late") == 0) MPI_Barrier(MPI_COMM_WORLD);
  return 0;
}
