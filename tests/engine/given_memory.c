/* A large message from MPI_Alloc_mem's memory arrives while its sender is stopped, and so with no
 * help from that rank. */
#include <signal.h>
#include <unistd.h>

#include "../mpi/check.h"

int main(void) {
  enum { kSize = 8 * 1024 * 1024 + 5 };
  start_test();
  char* data = NULL;
  int sender = (int)getpid();
  MPI_Bcast(&sender, 1, MPI_INT, 0, MPI_COMM_WORLD);
  if (world_rank == 0) {
    MPI_Request request;
    MPI_Alloc_mem(kSize, MPI_INFO_NULL, &data);
    fill_pattern(data, kSize, 1);
    MPI_Isend(data, kSize, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
    MPI_Send(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Free_mem(data);
  } else {
    data = allocate(kSize);
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(kill(sender, SIGSTOP) == 0);
    MPI_Recv(data, kSize, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(kill(sender, SIGCONT) == 0);
    CHECK(has_pattern(data, kSize, 1));
    free(data);
  }
  return finish_test();
}
