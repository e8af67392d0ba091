// checkpoint NUMBER FOLDER: prints a line for each signal of that number, until FOLDER has a file
// "end". The ranks talk all the while. A file "abort" makes them abort instead.

#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void note(int number) {
  (void)number;
  if (write(STDOUT_FILENO, "signal\n", 7) != 7) _exit(2);
}

int main(int argc, char** argv) {
  const struct sigaction action = {.sa_handler = note, .sa_flags = SA_RESTART};
  if (sigaction((int)strtol(argv[1], NULL, 10), &action, NULL) != 0 || chdir(argv[2]) != 0)
    return 2;
  MPI_Init(&argc, &argv);
  MPI_Barrier(MPI_COMM_WORLD);
  puts("ready");
  for (int ends = 0; !ends; usleep(20000)) {
    if (access("abort", F_OK) == 0) MPI_Abort(MPI_COMM_WORLD, 7);
    ends = access("end", F_OK) == 0;
    MPI_Allreduce(MPI_IN_PLACE, &ends, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  puts("saved");
  return 0;
}
