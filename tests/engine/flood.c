/* Rank 1 sends far more than rank 0 may hold, while rank 0 is in the library but receives none of
 * it. Usage: flood MESSAGE-SIZE COUNT. Prints by how many KiB the greater peak of memory rose. */
#include <sys/resource.h>

#include "../mpi/check.h"

enum { kData, kNever, kIdlePolls = 300000 };

static long peak_kib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

/* Takes in whatever comes, until the memory has long stopped growing. */
static void listen_to_another_tag(void) {
  long peak = peak_kib();
  for (int idle = 0, found; idle < kIdlePolls; ++idle) {
    MPI_Iprobe(1, kNever, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
    if (idle % 1000 == 0 && peak_kib() > peak) {
      peak = peak_kib();
      idle = 0;
    }
  }
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const int size = (int)strtol(argv[1], NULL, 10);
  const int count = (int)strtol(argv[2], NULL, 10);
  int* message = allocate((size_t)size);
  start_test();
  MPI_Barrier(MPI_COMM_WORLD);
  const long before = peak_kib();

  if (world_rank == 0) {
    MPI_Probe(1, kData, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    listen_to_another_tag();
  }
  for (int i = 0; i < count; ++i) {
    if (world_rank == 1) {
      message[0] = i;
      MPI_Send(message, size, MPI_BYTE, 0, kData, MPI_COMM_WORLD);
    } else {
      MPI_Recv(message, size, MPI_BYTE, 1, kData, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      CHECK_EQUAL(message[0], i);
    }
  }

  long growth = peak_kib() - before;
  MPI_Allreduce(MPI_IN_PLACE, &growth, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
  if (world_rank == 0) printf("%ld\n", growth);
  free(message);
  return finish_test();
}
