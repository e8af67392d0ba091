! A profiler in Fortran, which replaces specific procedures of mpi_f08.
subroutine MPI_Bcast_f08ts(buffer, count, datatype, root, comm, ierror)
  use mpi_f08, unused => MPI_Bcast_f08ts
  type(*) :: buffer(..)
  integer, intent(in) :: count, root
  type(MPI_Datatype), intent(in) :: datatype
  type(MPI_Comm), intent(in) :: comm
  integer, intent(out), optional :: ierror
  print *, count
  call PMPI_Bcast(buffer, count, datatype, root, comm, ierror)
end subroutine

subroutine MPI_Ibcast_f08ts(buffer, count, datatype, root, comm, request, ierror)
  use mpi_f08, unused => MPI_Ibcast_f08ts
  type(*), asynchronous :: buffer(..)
  integer, intent(in) :: count, root
  type(MPI_Datatype), intent(in) :: datatype
  type(MPI_Comm), intent(in) :: comm
  type(MPI_Request), intent(out) :: request
  integer, intent(out), optional :: ierror
  print *, size(buffer)
  call PMPI_Ibcast(buffer, count, datatype, root, comm, request, ierror)
end subroutine

program main
  use mpi_f08
  integer, asynchronous :: grid(2, 5)
  integer :: rank
  type(MPI_Request) :: request
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  grid = rank
  call MPI_Bcast(grid(1, :), 3, MPI_INTEGER, 0, MPI_COMM_WORLD)
  call MPI_Ibcast(grid(2, :), 2, MPI_INTEGER, 0, MPI_COMM_WORLD, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  if (any([grid] /= rank * [0, 0, 0, 0, 0, 1, 1, 1, 1, 1])) error stop
  call MPI_Finalize()
end program
