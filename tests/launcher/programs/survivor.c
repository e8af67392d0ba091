// Rank 1 prints its process's number, and dies of SIGTERM. Rank 0 takes a while to save its state.

#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t told;

static void note(int number) { told = number; }

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0 && signal(SIGTERM, note) == SIG_ERR) return 2;
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) printf("%d\n", getpid());
  while (!told) usleep(10000);
  for (int i = 0; i < 12; ++i) usleep(100000);
  MPI_Finalize();
  puts("saved");
  return 0;
}
