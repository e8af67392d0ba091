/* Checked broadcasts, each followed by a barrier and an allreduce.
 *
 *   broadcasts SIZE COUNT SEED [FILE]
 *
 * With FILE, rank 0 creates it after the first, and COUNT more follow once it is gone. */
#include <unistd.h>

#include "../mpi/check.h"

static int is_held(const char* file, int round) {
  if (file == NULL || world_rank != 0) return 0;
  if (round == 0) {
    FILE* made = fopen(file, "w");
    CHECK(made != NULL && fclose(made) == 0);
  }
  return access(file, F_OK) == 0;
}

int main(int argc, char** argv) {
  CHECK(argc >= 4);
  const int size = (int)strtol(argv[1], NULL, 10), seed = (int)strtol(argv[3], NULL, 10);
  char* data = allocate(size);
  start_test();
  for (int round = 0, left = (int)strtol(argv[2], NULL, 10); left > 0; ++round) {
    if (world_rank == 0) fill_pattern(data, size, seed + round);
    MPI_Bcast(data, size, MPI_BYTE, 0, MPI_COMM_WORLD);
    CHECK(has_pattern(data, size, seed + round));
    MPI_Barrier(MPI_COMM_WORLD);
    int sums[2] = {round + world_rank, is_held(argv[4], round)};
    MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQUAL(sums[0], world_size * round + world_size * (world_size - 1) / 2);
    if (sums[1] == 0) --left;
  }
  free(data);
  return finish_test();
}
