! Handles, statuses and attributes pass between Fortran and mixed.c.
#include "checks.f90"

program main
  use checks
  implicit none
  include 'mpif.h'
  integer :: e, key, comm, status(MPI_STATUS_SIZE), n
  integer(MPI_ADDRESS_KIND) :: value, address
  logical :: found
  call MPI_Init(e)
  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND, e)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 55_MPI_ADDRESS_KIND, e)
  call in_c(MPI_COMM_WORLD, MPI_REAL, key, comm, address, status)
  call MPI_Comm_get_attr(comm, key, value, found, e)
  call check(found .and. value == address, "C's attribute is an address")
  call MPI_Get_count(status, MPI_REAL, n, e)
  call check(n == 2 .and. status(MPI_TAG) == 6, "C's status")
  call MPI_Type_extent(MPI_DOUBLE_PRECISION, n, e)
  call check(n == 8, 'an INTEGER extent')
  call MPI_Type_hindexed(2, [1, 1], [-8, 16], MPI_REAL, key, e)
  call MPI_Type_lb(key, n, e)
  call check(n == -8, 'INTEGER displacements')
  call MPI_Attr_get(MPI_COMM_WORLD, MPI_WTIME_IS_GLOBAL, n, found, e)
  call check(found .and. n == 0, 'an INTEGER attribute')
  call MPI_Finalize(e)
end program
