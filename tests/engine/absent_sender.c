/* Rank 1 starts sends and then makes no MPI call until rank 0, having received them all, creates
 * a file. Usage: absent_sender FILE MESSAGE-SIZE COUNT */
#include <unistd.h>

#include "../mpi/check.h"

int main(int argc, char** argv) {
  CHECK(argc == 4);
  const size_t size = strtoul(argv[2], NULL, 10);
  const int count = (int)strtol(argv[3], NULL, 10);
  char* data = allocate(size * count);
  MPI_Request* requests = allocate(count * sizeof(MPI_Request));
  start_test();

  if (world_rank == 1) {
    fill_pattern(data, size * count, 1);
    for (int i = 0; i < count; ++i) {
      MPI_Isend(data + i * size, (int)size, MPI_BYTE, 0, i, MPI_COMM_WORLD, &requests[i]);
    }
    while (access(argv[1], F_OK) != 0) usleep(1000);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  } else {
    /* Late, so that the sender runs out of room before it leaves. */
    usleep(100000);
    for (int i = 0; i < count; ++i) {
      MPI_Recv(data + i * size, (int)size, MPI_BYTE, 1, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    CHECK(has_pattern(data, size * count, 1));
    FILE* file = fopen(argv[1], "w");
    CHECK(file != NULL && fclose(file) == 0);
  }
  free(requests);
  free(data);
  return finish_test();
}
