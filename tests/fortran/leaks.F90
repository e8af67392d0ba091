! Attributes and keys whose values all differ give their memory back, and not before their time.
! So do calls on array sections.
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

  subroutine use_sections()
    integer, asynchronous :: u(2, 8)
    integer :: q(6), e, i
    u = 0
    call MPI_Irecv(u(1, 1:2), 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF, q(1), e)
    call MPI_Iallreduce(u(2, 1:2), u(1, 3:4), 2, MPI_INTEGER, MPI_SUM, MPI_COMM_SELF, q(2), e)
    call MPI_Send_init(u(2, 3:4), 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF, q(3), e)
    call MPI_Scan_init(u(2, 5:6), u(1, 5:6), 2, MPI_INTEGER, MPI_SUM, MPI_COMM_SELF, &
                       MPI_INFO_NULL, q(4), e)
    call MPI_Psend_init(u(2, 7:8), 1, 2_8, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, q(5), e)
    call MPI_Precv_init(u(1, 7:8), 2, 1_8, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, q(6), e)
    call MPI_Startall(4, q(3:), e)
    call MPI_Pready(0, q(5), e)
    call MPI_Waitall(6, q, MPI_STATUSES_IGNORE, e)
    do i = 3, 6
      call MPI_Request_free(q(i), e)
    end do
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN, e)
    call MPI_Igather(u(1, :), 8, MPI_INTEGER, u(2, :), 9, MPI_INTEGER, 0, MPI_COMM_SELF, q(1), e)
    call check(e /= MPI_SUCCESS, 'the second section is too small')
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL, e)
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
    call use_sections()
  end do
  call check(heap() < before + 8 * rounds, 'memory comes back')
  call MPI_Finalize(e)
end program
