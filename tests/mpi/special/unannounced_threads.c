/* Wrong on purpose: two threads use the library, though it was promised only one. */
#include <mpi.h>
#include <pthread.h>
#include <stddef.h>

static void* set_name(void* name) {
  MPI_Comm_set_name(MPI_COMM_SELF, name);
  return NULL;
}

int main(void) {
  pthread_t thread;
  MPI_Init(NULL, NULL);
  pthread_create(&thread, NULL, set_name, "one");
  set_name("two");
  pthread_join(thread, NULL);
  return MPI_Finalize();
}
