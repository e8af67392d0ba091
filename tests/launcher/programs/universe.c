// Prints MPI_UNIVERSE_SIZE.
#include <mpi.h>
#include <stdio.h>

int main(void) {
  int* size = NULL;
  int is_set = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &size, &is_set);
  printf("%d\n", is_set ? *size : -1);
  return MPI_Finalize();
}
