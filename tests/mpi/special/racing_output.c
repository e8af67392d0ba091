/* Wrong on purpose: a thread writes a variable while the library stores a result there. */
#include <mpi.h>
#include <pthread.h>
#include <stddef.h>

static int rank;

static void* overwrite(void* unused) {
  rank = -1;
  return unused;
}

int main(void) {
  pthread_t thread;
  MPI_Init(NULL, NULL);
  pthread_create(&thread, NULL, overwrite, NULL);
  MPI_Comm_rank(MPI_COMM_SELF, &rank);
  pthread_join(thread, NULL);
  return MPI_Finalize();
}
