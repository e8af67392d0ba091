!     MPI_SIZEOF through mpif.h, in Fortran 95 and in either form.
      program sizes
      implicit none
      include 'mpif.h'
      character(len=3) :: words(2)
      logical :: flag
      integer(2) :: deep(1, 2, 1, 2, 1, 2, 1)
      real(4) :: row(3)
      real(8) :: grid(2, 2)
      complex(8) :: z
      integer :: n(6), ierror
      call MPI_Init(ierror)
      call MPI_Sizeof(words, n(1), ierror)
      call MPI_Sizeof(flag, n(2), ierror)
      call MPI_Sizeof(deep, n(3), ierror)
      call MPI_Sizeof(row, n(4), ierror)
      call MPI_Sizeof(grid, n(5), ierror)
      ierror = -1
      call MPI_Sizeof(z, n(6), ierror)
      if (ierror == MPI_SUCCESS) print *, n
      call MPI_Finalize(ierror)
      end program
