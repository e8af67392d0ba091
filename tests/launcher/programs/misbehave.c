// misbehave WHAT [ARGUMENT]: the last rank does WHAT, while the others wait in a barrier.

#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int fails(const char* command) {
  return system(command) != 0;  // NOLINT(bugprone-command-processor): that is the behaviour tested
}

int main(int argc, char** argv) {
  const char* what = argc > 1 ? argv[1] : "nothing";
  const char* argument = argc > 2 ? argv[2] : "0";
  const int number = (int)strtol(argument, NULL, 10);
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  printf("%d of %d\n", rank, size);
  fflush(stdout);
  MPI_Barrier(MPI_COMM_WORLD);

  const char* task = rank == size - 1 ? what : "nothing";
  if (strcmp(task, "exit") == 0) exit(number);
  if (strcmp(task, "raise") == 0) raise(number);
  if (strcmp(task, "pause") == 0) pause();
  if (strcmp(task, "system") == 0 && fails(argument)) return 1;
  if (strcmp(task, "abort") == 0) {
    printf("last words\n");
    MPI_Abort(MPI_COMM_WORLD, number);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return strcmp(task, "system-afterwards") == 0 && fails(argument);
}
