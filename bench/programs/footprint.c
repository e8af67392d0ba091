/* footprint ROUNDS SIZE... has every pair of ranks swap ROUNDS messages of each size. It then
 * prints the largest resident set of a rank and the shared memory resident in all, in MiB. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "talk.h"

static double mebibytes(const char* field) {
  FILE* file = fopen("/proc/self/smaps_rollup", "r");
  char line[256];
  while (file != NULL && fgets(line, sizeof line, file) != NULL) {
    if (strncmp(line, field, strlen(field)) == 0) {
      fclose(file);
      return strtod(line + strlen(field), NULL) / 1024;
    }
  }
  fprintf(stderr, "/proc/self/smaps_rollup has no %s\n", field);
  return MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 2; i < argc; ++i) {
    talk_to_all((int)strtol(argv[i], NULL, 10), (int)strtol(argv[1], NULL, 10));
  }
  MPI_Barrier(MPI_COMM_WORLD);
  /* Pss divides a page among those who map it, so the sum counts each page once. */
  const double resident = mebibytes("Rss:"), shared = mebibytes("Pss_Shmem:");
  MPI_Barrier(MPI_COMM_WORLD);
  double largest, total;
  MPI_Reduce(&resident, &largest, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
  MPI_Reduce(&shared, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("%f %f\n", largest, total);
  MPI_Finalize();
  return 0;
}
