/* Calls an extension that RailMPI lacks, first with its error returned and then with it fatal. */
#include "../mpi/check.h"

int MPIX_Comm_revoke(MPI_Comm comm); /* NOLINT(readability-*): some headers lack it */

int main(void) {
  start_test();
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  CHECK_CLASS(MPIX_Comm_revoke(MPI_COMM_SELF), MPI_ERR_UNSUPPORTED_OPERATION);
  puts("returned");
  MPIX_Comm_revoke(MPI_COMM_WORLD);
  return 0;
}
