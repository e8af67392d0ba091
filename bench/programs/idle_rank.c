/* Talks to nobody. Rank 0 prints its private memory and the size of the job's shared tables, in
 * bytes. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  FILE* maps = fopen("/proc/self/smaps", "r");
  if (maps == NULL) return 1;
  long own = 0, tables = 0;
  int is_table = 0;
  for (char line[512]; fgets(line, sizeof line, maps) != NULL;) {
    const long bytes = 1024 * strtol(line + strcspn(line, " "), NULL, 10);
    if (strncmp(line, "Anonymous:", 10) == 0) own += bytes;
    if (strncmp(line, "Size:", 5) == 0 && is_table) tables += bytes;
    is_table = strstr(line, "memfd:railmpi-table") != NULL;
  }
  if (fclose(maps) != 0) return 1;
  if (rank == 0) printf("%ld %ld\n", own, tables);
  MPI_Finalize();
  return 0;
}
