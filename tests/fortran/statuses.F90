! Gives statuses.c a status, and the two that mean none.
#include "checks.f90"

program main
  use checks
#ifdef MPI_F08
  use mpi_f08
  type(MPI_Status) :: status
#define FIELD(name) status%name
#else
  use mpi
  integer :: status(MPI_STATUS_SIZE)
#define FIELD(name) status(name)
#endif
  integer :: e, n = 0
  call MPI_Init(e)
  call MPI_Sendrecv_replace(n, 1, MPI_INTEGER, 0, 41, 0, 41, MPI_COMM_SELF, status, e)
  call in_c(status, MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE)
  call MPI_Get_count(status, MPI_INTEGER, n, e)
  call check(n == 1 .and. FIELD(MPI_TAG) == 42 .and. FIELD(MPI_SOURCE) == 7, "C's changes")
  call MPI_Finalize(e)
end program
