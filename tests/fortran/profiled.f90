! A profiler in Fortran, which replaces a specific procedure of mpi_f08.
subroutine MPI_Bcast_f08ts(buffer, count, datatype, root, comm, ierror)
  use mpi_f08, unused => MPI_Bcast_f08ts
  type(*) :: buffer(..)
  integer, intent(in) :: count, root
  type(MPI_Datatype), intent(in) :: datatype
  type(MPI_Comm), intent(in) :: comm
  integer, intent(out), optional :: ierror
  print *, count, size(buffer)
  call PMPI_Bcast(buffer, count, datatype, root, comm, ierror)
end subroutine

program main
  use mpi_f08
  integer :: grid(2, 5) = 0
  call MPI_Init()
  call MPI_Bcast(grid(1, :), 3, MPI_INTEGER, 0, MPI_COMM_WORLD)
  call MPI_Finalize()
end program
