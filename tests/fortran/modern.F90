! What mpi_f08 adds: typed handles, optional error codes, C pointers and large counts.
#include "checks.f90"

module modern
  use, intrinsic :: iso_c_binding
  use checks
  use mpi_f08
  implicit none
  integer :: rank, ranks
contains
  subroutine add(in, inout, length, datatype)
    type(c_ptr), value :: in, inout
    integer :: length
    type(MPI_Datatype) :: datatype
    real, pointer :: a(:), b(:)
    call check(datatype == MPI_REAL .and. datatype /= MPI_INTEGER, 'handles compare')
    call c_f_pointer(in, a, [length])
    call c_f_pointer(inout, b, [length])
    b = a + b
  end subroutine

  subroutine messages()
    type(MPI_Request) :: requests(2)
    type(MPI_Status) :: statuses(2)
    type(MPI_Op) :: op
    real, asynchronous :: sent(2, 3), got(2, 3)
    integer :: n, ierror
    sent = rank
    call MPI_Irecv(got, 6, MPI_REAL, MPI_ANY_SOURCE, 4, MPI_COMM_WORLD, requests(1))
    call PMPI_Isend(sent, 6, MPI_REAL, dest=1 - rank, tag=4, comm=MPI_COMM_WORLD, request=requests(2))
    call MPI_Waitall(2, requests, statuses, ierror)
    call MPI_Get_count(statuses(1), MPI_REAL, n)
    call check(ierror == MPI_SUCCESS .and. n == 6 .and. all(got == 1 - rank), 'a message')
    call check(statuses(1)%MPI_SOURCE == 1 - rank .and. requests(2) == MPI_REQUEST_NULL, 'a status')
    call MPI_Waitany(2, requests, n, status=MPI_STATUS_IGNORE)
    call check(n == MPI_UNDEFINED, 'no index')
    call MPI_Op_create(add, .true., op)
    call MPI_Allreduce(MPI_IN_PLACE, sent(1, :), 3, MPI_REAL, op, MPI_COMM_WORLD)
    call check(all(sent(1, :) == 1) .and. all(sent(2, :) == rank), 'a section of an array')
  end subroutine

  subroutine pointers()
    type(c_ptr) :: memory, returned
    integer, pointer :: room(:)
    integer :: size
    call MPI_Alloc_mem(4000_MPI_ADDRESS_KIND, MPI_INFO_NULL, memory)
    call c_f_pointer(memory, room, [1000])
    call MPI_Buffer_attach(room, 4000)
    call MPI_Buffer_detach(returned, size)
    call check(c_associated(returned, memory) .and. size == 4000, 'detaching gives the pointer')
    call MPI_Free_mem(room)
  end subroutine

  subroutine types_of_the_module()
    class(*), allocatable :: anything
    integer :: size, key
    integer(MPI_ADDRESS_KIND) :: value
    type(MPI_Comm) :: copy, graph
    logical :: found
    allocate (anything, source=MPI_COMM_SELF)
    call check(storage_size(anything) == 32, 'a handle in a variable of any type')
    call MPI_Sizeof(value, size)
    call check(size == 8, 'a size')
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_8)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 77_8)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy)
    call MPI_Comm_get_attr(copy, key, value, found)
    call check(found .and. value == 77, 'a predefined callback')
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, found)
    call check(found .and. value >= 32767, 'a predefined key')
    call MPI_Dist_graph_create_adjacent(copy, 1, [1 - rank], MPI_UNWEIGHTED, 1, [1 - rank], &
                                        MPI_UNWEIGHTED, MPI_INFO_NULL, .false., graph)
    call MPI_Dist_graph_neighbors_count(graph, size, key, found)
    call check(.not. found, 'no weights')
  end subroutine

#ifdef MPI_4
  subroutine newer_calls()
    integer(MPI_COUNT_KIND) :: size
    type(MPI_Datatype) :: huge_type
    type(MPI_Session) :: session
    type(MPI_Info) :: info
    type(MPI_Status) :: status
    character(20) :: text
    integer :: length, fields(MPI_STATUS_SIZE)
    logical :: found
    call MPI_Type_contiguous(2_MPI_COUNT_KIND**33, MPI_BYTE, huge_type)
    call MPI_Type_size(huge_type, size)
    call check(size == 2_MPI_COUNT_KIND**33, 'a large count')

    call MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session)
    call MPI_Session_get_pset_info(session, 'mpi://WORLD', info)
    length = 0
    text = 'untouched'
    call MPI_Info_get_string(info, 'mpi_size', length, text, found)
    call check(found .and. length == 1 .and. text == 'untouched', 'the length of a value')
    call MPI_Info_get_string(info, 'mpi_size', length, text, found)
    call check(text == '2', 'a value that just fits')
    call MPI_Session_finalize(session)

    call MPI_Status_set_elements_x(status, MPI_BYTE, size)
    status%MPI_TAG = 8
    call MPI_Status_f082f(status, fields)
    call MPI_Status_f2f08(fields, status)
    size = 0
    call MPI_Get_count(status, MPI_BYTE, size)
    call check(fields(MPI_TAG) == 8 .and. size == 2_MPI_COUNT_KIND**33, 'statuses convert')
  end subroutine
#endif
end module

program main
  use modern
  implicit none
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call check(ranks == 2, 'a job of two')
  call messages()
  call pointers()
  call types_of_the_module()
#ifdef MPI_4
  call newer_calls()
#endif
  call MPI_Finalize()
end program
