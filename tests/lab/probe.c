/* A job, mostly of two ranks, for the lab's tests; its first argument chooses what they do. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../mpi/check.h"

static void say_where(void) {
  char host[256];
  CHECK(gethostname(host, sizeof host) == 0);
  printf("rank %d on %s\n", world_rank, host);
  fflush(stdout);
}

/* Each of two ranks sends `size` bytes to the other, and checks what it gets. */
static void swap_with(int peer, int size) {
  unsigned char* sent = allocate(size);
  unsigned char* received = allocate(size);
  fill_pattern(sent, size, size + world_rank);
  MPI_Sendrecv(sent, size, MPI_BYTE, peer, 0, received, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  CHECK(has_pattern(received, size, size + peer));
  free(sent);
  free(received);
}

static void swap(int size) {
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int peer = 0; peer < ranks; ++peer) {
    if (peer != world_rank) swap_with(peer, size);
  }
}

static void compute(long seconds) {
  const time_t start = time(NULL);
  while (time(NULL) - start <= seconds) continue;
}

static void wait_for_ever(void) {
  MPI_Recv(NULL, 0, MPI_BYTE, 1 - world_rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  CHECK(argc >= 2);
  if (strcmp(argv[1], "swap") == 0) { /* swap SIZE... */
    for (int i = 2; i < argc; ++i) swap((int)strtol(argv[i], NULL, 10));
    say_where();
  } else if (strcmp(argv[1], "compute") == 0) { /* compute SECONDS SIZE */
    CHECK(argc == 4);
    if (world_rank == 1) compute(strtol(argv[2], NULL, 10));
    swap((int)strtol(argv[3], NULL, 10));
    say_where();
  } else if (strcmp(argv[1], "die") == 0) {
    swap(1);
    if (world_rank == 1) raise(SIGKILL);
    wait_for_ever();
  } else {
    CHECK(strcmp(argv[1], "hang") == 0);
    swap(1);
    say_where();
    wait_for_ever();
  }
  MPI_Finalize();
  return 0;
}
