! Buffers of the kinds that compilers describe wrongly, or refuse as assumed-rank arguments.
#include "checks.f90"

module buffers
  use checks
#ifdef USE_MPI
  use mpi
#else
  use mpi_f08
#endif
  implicit none
  type :: parent
    integer :: first
  end type
  type, extends(parent) :: child
    integer :: second
  end type
  integer, parameter :: numbers(8) = [1, 2, 3, 4, 5, 6, 7, 8]
  integer, asynchronous :: got(8)
  integer :: e
#ifdef USE_MPI
  integer :: q(2)
#else
  type(MPI_Request) :: q(2)
#endif
contains
  subroutine await()
    got = 0
    call MPI_Irecv(got, 32, MPI_BYTE, 0, 0, MPI_COMM_SELF, q(1), e)
    q(2) = MPI_REQUEST_NULL
  end subroutine

  subroutine expect(wanted, what)
    integer, intent(in) :: wanted(:)
    character(*), intent(in) :: what
    call MPI_Waitall(2, q, MPI_STATUSES_IGNORE, e)
    call check(all(got(:size(wanted)) == wanted), what)
    call await()
  end subroutine

  subroutine extended(family, member)
    class(parent), asynchronous :: family(:), member
    call MPI_Isend(family, 8, MPI_INTEGER, 0, 0, MPI_COMM_SELF, q(2), e)
    call expect(numbers, 'an array of an extended type')
    call MPI_Isend(member, 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF, q(2), e)
    call expect([3, 4], 'a polymorphic scalar')
  end subroutine

  subroutine unlimited(anything)
    class(*), asynchronous :: anything(:)
    call MPI_Isend(anything, 8, MPI_INTEGER, 0, 0, MPI_COMM_SELF, q(2), e)
    call expect(numbers, 'an array of class(*)')
    call MPI_Send(anything, 8, MPI_INTEGER, 0, 0, MPI_COMM_SELF, e)
    call expect(numbers, 'an array of class(*), in a blocking call')
  end subroutine

  subroutine unlimited_with_gaps(anything)
    class(*), asynchronous :: anything(:)
    call MPI_Isend(anything(::2), 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, q(2), e)
    call expect(numbers(::2), 'a section of class(*)')
  end subroutine

  subroutine typeless(assumed_size, assumed_shape)
    type(*), asynchronous :: assumed_size(*), assumed_shape(:)
    call MPI_Send(assumed_size, 8, MPI_INTEGER, 0, 0, MPI_COMM_SELF, e)
    call expect(numbers, 'an assumed-size array of type(*)')
    call MPI_Isend(assumed_shape, 8, MPI_INTEGER, 0, 0, MPI_COMM_SELF, q(2), e)
    call expect(numbers, 'an assumed-shape array of type(*)')
  end subroutine

  subroutine parts_and_constants()
    complex :: z(2)
    z = [(1, 2), (3, 4)]
    call MPI_Send(z%im, 2, MPI_REAL, 0, 0, MPI_COMM_SELF, e)
    call expect(transfer([2.0, 4.0], [0]), 'imaginary parts')
    call MPI_Isend('word', 4, MPI_CHARACTER, 0, 0, MPI_COMM_SELF, q(2), e)
    call expect([transfer('word', 0)], 'a constant text')
  end subroutine
end module

program main
  use buffers
  implicit none
  type(child), asynchronous :: children(4)
  complex(8), asynchronous :: wide(2)
  integer, allocatable, asynchronous :: on_the_heap(:)
  call MPI_Init(e)
  call await()
  children%first = numbers(::2)
  children%second = numbers(2::2)
  wide = transfer(numbers, wide)
  on_the_heap = numbers
  call extended(children, children(2))
  call unlimited(wide)
  call unlimited(on_the_heap)
  if (MPI_SUBARRAYS_SUPPORTED) call unlimited_with_gaps(on_the_heap)
  call typeless(on_the_heap, on_the_heap)
  call parts_and_constants()
  call MPI_Cancel(q(1), e)
  call MPI_Wait(q(1), MPI_STATUS_IGNORE, e)
  call MPI_Finalize(e)
end program
