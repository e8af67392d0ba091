// Prints a rank's place in its job, as its MPI sees it.

#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int rank = 0;
  int leader = 0;
  int sum = 0;
  int* program = NULL;
  int found = 0;
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, (void*)&program, &found);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Allreduce(&rank, &leader, 1, MPI_INT, MPI_MIN, host);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("rank=%d leader=%d program=%d sum=%d\n", rank, leader, found ? *program : -1, sum);
  MPI_Comm_free(&host);
  return MPI_Finalize();
}
