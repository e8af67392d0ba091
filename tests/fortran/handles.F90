! Programs count on how the handles of their MPI look. All have files above 0, where unit numbers
! are. Open MPI's are all small, and MPICH's null file is 0.
#include "checks.f90"

program handles
  use checks
  use mpi
  implicit none
  integer :: e, i, file, handler, comm, key, pair, request, seen
  common /handled/ seen
  external :: on_error

  call MPI_Init(e)
  call MPI_File_create_errhandler(on_error, handler, e)
  do i = 1, 40
    call MPI_File_open(MPI_COMM_SELF, 'file', MPI_MODE_CREATE + MPI_MODE_WRONLY, MPI_INFO_NULL, &
                       file, e)
    call check(file > 0 .and. file < 2**15 .and. file /= MPI_FILE_NULL, 'a file')
    call MPI_File_set_errhandler(file, handler, e)
    call MPI_File_call_errhandler(file, MPI_ERR_OTHER, e)
    call check(seen == file, 'the file that a handler gets')
    call MPI_File_close(file, e)
    call check(file == MPI_FILE_NULL, 'a closed file')
  end do
#ifdef OPENMPI
  call MPI_Comm_dup(MPI_COMM_SELF, comm, e)
  call MPI_Type_contiguous(2, MPI_REAL, pair, e)
  call MPI_Ibarrier(comm, request, e)
  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND, e)
  call check(minval([handler, comm, pair, request, key]) > 0, 'positive handles')
  call check(maxval([handler, comm, pair, request, key]) < 2**15, 'small handles')
  call MPI_Wait(request, MPI_STATUS_IGNORE, e)
#endif
  call MPI_Finalize(e)
end program

subroutine on_error(file, code)
  integer :: file, code, seen
  common /handled/ seen
  seen = file
end subroutine
