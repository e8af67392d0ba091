/* Makes, uses and frees communicators, each for as many allreduces as the argument says. */
#include "../mpi/check.h"

enum { kCommunicators = 200 };

int main(int argc, char** argv) {
  CHECK(argc == 2);
  const int calls = (int)strtol(argv[1], NULL, 10);
  start_test();
  for (int made = 0; made < kCommunicators; ++made) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int call = 0; call < calls; ++call) {
      int sum = made + call;
      MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
      CHECK_EQUAL(sum, (made + call) * world_size);
    }
    MPI_Comm_free(&comm);
  }
  return finish_test();
}
