! Attributes and keys whose values all differ give their memory back, and not before their time.
#include "checks.f90"

module callbacks
  use, intrinsic :: iso_c_binding
  use checks
  use mpi
  implicit none
  integer(MPI_ADDRESS_KIND) :: sum_of_deleted = 0
contains
  subroutine add_state(comm, key, state, original, copy, keep, e)
    integer :: comm, key, e
    integer(MPI_ADDRESS_KIND) :: state, original, copy
    logical :: keep
    copy = original + state
    keep = .true.
    e = MPI_SUCCESS
  end subroutine

  subroutine note_deletion(comm, key, value, state, e)
    integer :: comm, key, e
    integer(MPI_ADDRESS_KIND) :: value, state
    sum_of_deleted = sum_of_deleted + value
    e = MPI_SUCCESS
  end subroutine

  integer(c_size_t) function heap()
    type, bind(c) :: usage
      integer(c_size_t) :: before(7), in_use, after(2)
    end type
    interface
      type(usage) function mallinfo2() bind(c)
        import
      end function
    end interface
    type(usage) :: now
    now = mallinfo2()
    heap = now%in_use
  end function
end module

program main
  use callbacks
  implicit none
  integer, parameter :: rounds = 1000
  integer :: e, key, comm, copy
  integer(MPI_ADDRESS_KIND) :: i, value
  integer(c_size_t) :: before
  logical :: found

  call MPI_Init(e)
  do i = 1, 2 * rounds
    if (i == rounds) before = heap()
    sum_of_deleted = 0
    call MPI_Comm_create_keyval(add_state, note_deletion, key, i, e)
    call MPI_Comm_dup(MPI_COMM_SELF, comm, e)
    call MPI_Comm_set_attr(comm, key, -i, e)
    call MPI_Comm_set_attr(comm, key, 10 * i, e)
    call MPI_Comm_dup(comm, copy, e)
    call MPI_Comm_free(comm, e)
    call MPI_Comm_get_attr(copy, key, value, found, e)
    call check(found .and. value == 11 * i, 'a copy')
    call MPI_Comm_free_keyval(key, e)
    call MPI_Comm_free(copy, e)
    call check(sum_of_deleted == 20 * i, 'the values that were deleted')
  end do
  call check(heap() < before + 8 * rounds, 'memory comes back')
  call MPI_Finalize(e)
end program
