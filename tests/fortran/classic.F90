! Each way in which an argument differs from C's, through mpif.h or else the module mpi.
#include "checks.f90"

module classic
  use checks
#ifdef MPIF_H
  implicit none
  include 'mpif.h'
#else
  use mpi
  implicit none
#endif
  integer, parameter :: wide = MPI_ADDRESS_KIND
  integer :: rank, ranks, next, previous, e
  integer :: handled_comm = -1, handled_code = -1, cancelled = 0
  integer(wide) :: deleted = 0
contains
  subroutine statuses_and_indices()
    integer :: status(MPI_STATUS_SIZE), statuses(MPI_STATUS_SIZE, 200), requests(200)
    integer :: sent(100), got(100), indices(200), i, n
    logical :: flag
    sent = [(100 * rank + i, i = 1, 100)]
    call MPI_Sendrecv(sent, 3, MPI_INTEGER, next, 7, got, 9, MPI_INTEGER, MPI_ANY_SOURCE, 7, &
                      MPI_COMM_WORLD, status, e)
    call MPI_Get_count(status, MPI_INTEGER, n, e)
    call check(n == 3 .and. status(MPI_SOURCE) == previous .and. status(MPI_TAG) == 7, 'status')

    do i = 1, 100
      call MPI_Irecv(got(i), 1, MPI_INTEGER, previous, 10 + i, MPI_COMM_WORLD, requests(i), e)
      call MPI_Isend(sent(i), 1, MPI_INTEGER, next, 10 + i, MPI_COMM_WORLD, requests(100 + i), e)
    end do
    call MPI_Waitall(200, requests, statuses, e)
    call check(all(requests == MPI_REQUEST_NULL), 'finished requests are null')
    call check(all(got == sent + 100 * (previous - rank)), 'many messages')
    call check(all(statuses(MPI_TAG, :100) == [(10 + i, i = 1, 100)]), 'many statuses')

    call MPI_Irecv(got, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, requests(3), e)
    call MPI_Waitany(4, requests, i, MPI_STATUS_IGNORE, e)
    call check(i == 3, 'an index counts from 1')
    call MPI_Testany(4, requests, i, flag, status, e)
    call check(flag .and. i == MPI_UNDEFINED, 'no index')
    call MPI_Irecv(got, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, requests(2), e)
    call MPI_Waitsome(4, requests, n, indices, MPI_STATUSES_IGNORE, e)
    call check(n == 1 .and. indices(1) == 2, 'indices count from 1')
    call check(all(MPI_STATUS_IGNORE == 0) .and. all(MPI_STATUSES_IGNORE == 0), 'ignored statuses')
  end subroutine

  subroutine special_buffers()
    integer, volatile :: number
    double precision, volatile :: fraction
    integer :: pair, room(300), size, ones(ranks), offsets(ranks), types(ranks), mine(ranks), i
    integer(wide) :: addresses(2)
    number = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, number, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
    call check(number == ranks * (ranks + 1) / 2, 'MPI_IN_PLACE')

    call MPI_Get_address(number, addresses(1), e)
    call MPI_Get_address(fraction, addresses(2), e)
    call MPI_Type_create_struct(2, [1, 1], addresses, [MPI_INTEGER, MPI_DOUBLE_PRECISION], pair, e)
    call MPI_Type_commit(pair, e)
    number = 5 + rank
    fraction = 0.5d0 + rank
    call MPI_Bcast(MPI_BOTTOM, 1, pair, 0, MPI_COMM_WORLD, e)
    call check(number == 5 .and. fraction == 0.5d0, 'MPI_BOTTOM')
    call MPI_Type_get_contents(pair, 3, 2, 2, room, addresses, types, e)
    call check(all(types(:2) == [MPI_INTEGER, MPI_DOUBLE_PRECISION]), 'an array of handles')
    call MPI_Type_free(pair, e)
    call check(pair == MPI_DATATYPE_NULL, 'a freed handle is null')

    ones = 1
    offsets = [(4 * i, i = 0, ranks - 1)]
    types = MPI_INTEGER
    mine = rank
    call MPI_Alltoallw(mine, ones, offsets, types, room, ones, offsets, types, MPI_COMM_WORLD, e)
    call check(all(room(:ranks) == offsets / 4), 'a datatype for each rank')

    room = 9
    call MPI_Buffer_attach(room, 1200, e)
    call MPI_Buffer_detach(mine, size, e)
    call check(size == 1200 .and. all(mine == rank), 'detaching stores no pointer')
  end subroutine

  subroutine strings()
    character(MPI_MAX_OBJECT_NAME) :: name
    character(12) :: value
    integer :: info, length
    logical :: found
    call MPI_Comm_set_name(MPI_COMM_WORLD, ' all of us   ', e)
    name = repeat('x', len(name))
    call MPI_Comm_get_name(MPI_COMM_WORLD, name, length, e)
    call check(name == ' all of us' .and. length == 10, 'a name keeps its leading blank')

    call MPI_Info_create(info, e)
    call MPI_Info_set(info, '  colour ', ' deep blue  ', e)
    call MPI_Info_get(info, 'colour', len(value), value, found, e)
    call check(found .and. value == 'deep blue', 'a value loses its blanks')
    call MPI_Info_get(info, 'size', len(value), value, found, e)
    call check(.not. found, 'an absent key')
    call MPI_Info_get_nthkey(info, 0, name, e)
    call check(name == 'colour', 'keys count from 0')
    call MPI_Info_free(info, e)
  end subroutine

  subroutine topologies()
    integer :: grid, graph, dims(1), coords(1), in, out, got(2)
    logical :: periods(1), weighted
    call MPI_Cart_create(MPI_COMM_WORLD, 1, [ranks], [.true.], .false., grid, e)
    call MPI_Cart_get(grid, 1, dims, periods, coords, e)
    call check(periods(1) .and. coords(1) == rank, 'an array of logicals')
    call MPI_Neighbor_alltoallw([rank, rank], [1, 1], [0_wide, 4_wide], [MPI_INTEGER, MPI_INTEGER], &
                                got, [1, 1], [0_wide, 4_wide], [MPI_INTEGER, MPI_INTEGER], grid, e)
    call check(all(got == [previous, next]), 'a datatype for each neighbour')
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [previous], MPI_UNWEIGHTED, 1, [next], &
                                        MPI_UNWEIGHTED, MPI_INFO_NULL, .false., graph, e)
    call MPI_Dist_graph_neighbors_count(graph, in, out, weighted, e)
    call check(in == 1 .and. .not. weighted, 'MPI_UNWEIGHTED')
  end subroutine

  subroutine multiply(in, inout, length, datatype)
    integer :: length, datatype, in(length), inout(length)
    call check(datatype == MPI_INTEGER, 'an operation gets a Fortran handle')
    inout = in * inout
  end subroutine

  subroutine note_error(comm, code)
    integer :: comm, code
    handled_comm = comm
    call MPI_Error_class(code, handled_code, e)
  end subroutine

  subroutine operations_and_handlers()
    integer :: op, handler, product, code
    call MPI_Op_create(multiply, .true., op, e)
    call MPI_Allreduce(2, product, 1, MPI_INTEGER, op, MPI_COMM_WORLD, e)
    call check(product == 2**ranks, 'an operation of our own')
    call MPI_Comm_create_errhandler(note_error, handler, e)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, handler, e)
    call MPI_Send(product, 1, MPI_INTEGER, 99, 0, MPI_COMM_SELF, code)
    call check(code /= MPI_SUCCESS .and. handled_code == MPI_ERR_RANK, 'an error is handled')
    call check(handled_comm == MPI_COMM_SELF, 'a handler gets a Fortran handle')
  end subroutine

  subroutine copy_plus_state(comm, key, state, in, out, flag, ierror)
    integer :: comm, key, ierror
    integer(wide) :: state, in, out
    logical :: flag
    out = in + state
    flag = comm == MPI_COMM_WORLD
    ierror = MPI_SUCCESS
  end subroutine

  subroutine note_deletion(comm, key, value, state, ierror)
    integer :: comm, key, ierror
    integer(wide) :: value, state
    deleted = value
    ierror = MPI_SUCCESS
  end subroutine

  subroutine attributes()
    integer(wide), parameter :: big = 2_wide**40
    integer(wide) :: value
    integer :: key, plain, copy
    logical :: found
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, found, e)
    call check(found .and. value >= 32767 .and. value <= huge(0), 'a predefined attribute')
    call MPI_Comm_create_keyval(copy_plus_state, note_deletion, key, 3_wide, e)
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, plain, 0_wide, e)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, big, e)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, plain, -1_wide, e)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, e)
    call MPI_Comm_get_attr(copy, key, value, found, e)
    call check(found .and. value == big + 3, 'a copy callback')
    call MPI_Comm_get_attr(copy, plain, value, found, e)
    call check(found .and. value == -1, 'MPI_COMM_DUP_FN')
    call MPI_Comm_free(copy, e)
    call check(deleted == big + 3, 'a delete callback')
  end subroutine

  subroutine query(state, status, ierror)
    integer(wide) :: state
    integer :: status(MPI_STATUS_SIZE), ierror
    call MPI_Status_set_cancelled(status, .false., ierror)
    call MPI_Status_set_elements(status, MPI_BYTE, int(state), ierror)
  end subroutine

  subroutine forget(state, ierror)
    integer(wide) :: state
    integer :: ierror
    deleted = state
    if (state == 7) state = 8
    ierror = MPI_SUCCESS
  end subroutine

  subroutine cancel(state, complete, ierror)
    integer(wide) :: state
    logical :: complete
    integer :: ierror
    cancelled = merge(2, 1, complete)
    ierror = MPI_SUCCESS
  end subroutine

  subroutine generalized_request()
    integer :: request, status(MPI_STATUS_SIZE), n
    integer(wide), save :: state = 7
    call MPI_Grequest_start(query, forget, cancel, 42_wide, request, e)
    call MPI_Cancel(request, e)
    call MPI_Grequest_complete(request, e)
    call MPI_Wait(request, status, e)
    call MPI_Get_count(status, MPI_BYTE, n, e)
    call check(n == 42 .and. deleted == 42 .and. cancelled == 1, 'a generalized request')
    call MPI_Grequest_start(query, forget, cancel, state, request, e)
    call MPI_Grequest_complete(request, e)
    call MPI_Wait(request, status, e)
    call check(state == 8, "a callback changes the program's variable")
  end subroutine

  subroutine windows_and_files()
    integer, volatile :: cell
    integer :: window, file, got
    integer(wide) :: value
    logical :: found
    call MPI_Win_create(cell, 4_wide, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window, e)
    call MPI_Win_get_attr(window, MPI_WIN_SIZE, value, found, e)
    call check(found .and. value == 4, "a window's attribute")
    call MPI_Win_fence(0, window, e)
    call MPI_Put(rank, 1, MPI_INTEGER, next, 0_wide, 1, MPI_INTEGER, window, e)
    call MPI_Win_fence(0, window, e)
    call check(cell == previous, 'a put')
    call MPI_Win_free(window, e)

    call MPI_File_open(MPI_COMM_WORLD, 'ranks.bin  ', &
                       MPI_MODE_RDWR + MPI_MODE_CREATE + MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &
                       file, e)
    call MPI_File_set_view(file, 0_MPI_OFFSET_KIND, MPI_INTEGER, MPI_INTEGER, 'native', &
                           MPI_INFO_NULL, e)
    call MPI_File_write_ordered(file, rank, 1, MPI_INTEGER, MPI_STATUS_IGNORE, e)
    call MPI_File_read_at(file, int(rank, MPI_OFFSET_KIND), got, 1, MPI_INTEGER, &
                          MPI_STATUS_IGNORE, e)
    inquire (file='ranks.bin', exist=found)
    call check(found .and. got == rank, 'a file')
    call MPI_File_close(file, e)
    call check(file == MPI_FILE_NULL, 'a closed file is null')
  end subroutine
end module

program main
  use classic
  implicit none
  integer :: level, size
  double precision :: start
  call MPI_Init_thread(MPI_THREAD_FUNNELED, level, e)
  start = MPI_Wtime()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call PMPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  call check(ranks == 3 .and. level >= MPI_THREAD_FUNNELED, 'a job of three')
  next = mod(rank + 1, ranks)
  previous = mod(rank + ranks - 1, ranks)
  call statuses_and_indices()
  call special_buffers()
  call strings()
  call topologies()
  call operations_and_handlers()
  call attributes()
  call generalized_request()
  call windows_and_files()
#ifndef MPIF_H
  call MPI_Sizeof(start, size, e)
  call check(size == 8, 'MPI_SIZEOF')
#endif
  call check(MPI_Wtime() > start, 'time passes')
  call MPI_Finalize(e)
end program
