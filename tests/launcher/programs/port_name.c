// Prints the name of a port.
#include <mpi.h>
#include <stdio.h>

int main(void) {
  char name[MPI_MAX_PORT_NAME];
  MPI_Init(NULL, NULL);
  MPI_Open_port(MPI_INFO_NULL, name);
  puts(name);
  MPI_Close_port(name);
  return MPI_Finalize();
}
