/* no_memory CALL N: the Nth allocation in a call fails. Either the job ends and says why, or the
 * call returns and no request of its is left behind, so the messages that follow are right. */
#include <errno.h>

#include "../mpi/check.h"

// NOLINTNEXTLINE(readability-identifier-naming)
void* __libc_malloc(size_t size);

static _Thread_local long allocations_left = -1;

void* malloc(size_t size) {
  const long left = allocations_left--;
  if (left != 0) return __libc_malloc(size);
  errno = ENOMEM;
  return NULL;
}

/* Overwrites what the last call left on the stack. */
static void __attribute__((noinline)) scribble(void) {
  volatile char frames[64 * 1024];
  for (size_t i = 0; i < sizeof frames; ++i) frames[i] = 0x55;
}

int main(int argc, char** argv) {
  int sent = 1, received = 0, code = MPI_SUCCESS;
  MPI_Request request = MPI_REQUEST_NULL;
  CHECK(argc == 3);
  start_test();
  return_errors();
  const int exchanges = strcmp(argv[1], "sendrecv") == 0;
  if (!exchanges) MPI_Irecv(&received, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
  allocations_left = strtol(argv[2], NULL, 10);
  if (exchanges) {
    code = MPI_Sendrecv(&sent, 1, MPI_INT, 0, 0, &received, 1, MPI_INT, 0, 0, MPI_COMM_WORLD,
                        MPI_STATUS_IGNORE);
  } else {
    code = MPI_Ssend(&sent, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
  if (allocations_left >= 0) puts("it needs no more");
  allocations_left = -1;
  scribble();

  if (code != MPI_SUCCESS && !exchanges) MPI_Send(&sent, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  sent = 2;
  MPI_Sendrecv(&sent, 1, MPI_INT, 0, 0, &received, 1, MPI_INT, 0, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  CHECK_EQUAL(received, 2);
  return finish_test();
}
