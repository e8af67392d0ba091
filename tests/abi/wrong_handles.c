/* Where handles are pointers, none of these may pass for a communicator. */
#include "../mpi/check.h"

int main(void) {
  start_test();
  return_errors();
  void* const wrong[] = {NULL, (void*)1, (void*)0x1000, &world_rank, MPI_GROUP_NULL, MPI_BYTE};
  for (int i = 0; i < LENGTH(wrong); ++i)
    CHECK_CLASS(MPI_Barrier((MPI_Comm)wrong[i]), MPI_ERR_COMM);
  CHECK_CLASS(MPI_Barrier(MPI_Comm_f2c(77)), MPI_ERR_COMM);
  CHECK_CLASS(MPI_Barrier(MPI_COMM_WORLD), MPI_SUCCESS);
  return finish_test();
}
