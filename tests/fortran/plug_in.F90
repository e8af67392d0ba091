! A plug-in that uses each kind of special pointer, on two ranks. host.c loads it privately.
#include "checks.f90"

subroutine work() bind(C)
  use checks
#if defined(MPI_F08)
  use mpi_f08
#elif !defined(MPIF_H)
  use mpi
#endif
  implicit none
#ifdef MPIF_H
  include 'mpif.h'
#endif
#ifdef MPI_F08
  type(MPI_Datatype) :: absolute
  type(MPI_Comm) :: ring
  type(MPI_Status) :: before
#else
  integer :: absolute, ring, before(MPI_STATUS_SIZE)
#endif
  integer :: e, rank, sources, destinations
  integer, volatile :: x
  integer(MPI_ADDRESS_KIND) :: at(1)
  logical :: weighted

  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  x = rank + 1
  call MPI_Allreduce(MPI_IN_PLACE, x, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
  call check(x == 3, 'MPI_IN_PLACE')

  x = rank + 7
  call MPI_Get_address(x, at(1), e)
  call MPI_Type_create_hindexed(1, [1], at, MPI_INTEGER, absolute, e)
  call MPI_Type_commit(absolute, e)
  call MPI_Bcast(MPI_BOTTOM, 1, absolute, 0, MPI_COMM_WORLD, e)
  call MPI_Type_free(absolute, e)
  call check(x == 7, 'MPI_BOTTOM')

  before = MPI_STATUS_IGNORE
  call MPI_Sendrecv_replace(x, 1, MPI_INTEGER, 0, 5, 0, 5, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
  call check(all(transfer(before, [0]) == transfer(MPI_STATUS_IGNORE, [0])), 'MPI_STATUS_IGNORE')

  call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [1 - rank], MPI_UNWEIGHTED, 1, &
                                      [1 - rank], MPI_UNWEIGHTED, MPI_INFO_NULL, .false., ring, e)
  call MPI_Dist_graph_neighbors_count(ring, sources, destinations, weighted, e)
  call MPI_Comm_free(ring, e)
  call check(.not. weighted, 'MPI_UNWEIGHTED')
end subroutine
