! The calls of calls.c, through mpi_f08 if F08 is defined, and otherwise through mpif.h.
#ifdef F08
#define HANDLE(kind) type(kind)
#define STATUSES(name, number) type(MPI_Status) :: name(number)
#define FIRST(name) name(1)
#define ADDRESS type(c_ptr)
#else
#define HANDLE(kind) integer
#define STATUSES(name, number) integer :: name(MPI_STATUS_SIZE, number)
#define FIRST(name) name(:, 1)
#define ADDRESS integer(MPI_ADDRESS_KIND)
#endif
#define DOUBLE MPI_DOUBLE_PRECISION

module calls
  use, intrinsic :: iso_c_binding
#ifdef F08
  use mpi_f08
  implicit none
#else
  implicit none
  include 'mpif.h'
#endif

  integer, parameter :: small = 2, large = 32768, messages = 16, double_bytes = 8
  integer(MPI_ADDRESS_KIND), parameter :: start = 0

  integer :: rank, other, count, error
  real(c_double), asynchronous, allocatable :: out(:), in(:)
  real(c_double) :: exposed(large), stamp = 0
  HANDLE(MPI_Datatype) :: vector
  HANDLE(MPI_Group) :: group
  HANDLE(MPI_Win) :: window
  HANDLE(MPI_File) :: file

  ! timing.h
  interface
    subroutine start_timing() bind(C)
    end subroutine
    logical(c_bool) function begin_case(name) bind(C)
      import
      character(c_char) :: name(*)
    end function
    integer(c_long) function next_batch() bind(C)
      import
    end function
    subroutine expect(got, wanted) bind(C)
      import
      real(c_double), value :: got, wanted
    end subroutine
  end interface

contains

  subroutine expect_ends(first, last, wanted)
    integer :: first, last
    real(c_double) :: wanted
    call expect(in(first), wanted)
    call expect(in(last), wanted)
  end subroutine

  subroutine pingpong()
    STATUSES(status, 1)
    if (rank == 0) call MPI_Send(out, count, DOUBLE, other, 0, MPI_COMM_WORLD, error)
    call MPI_Recv(in, count, DOUBLE, other, 0, MPI_COMM_WORLD, FIRST(status), error)
    if (rank == 1) call MPI_Send(out, count, DOUBLE, other, 0, MPI_COMM_WORLD, error)
    call expect_ends(0, count - 1, stamp)
  end subroutine

  subroutine probed()
    HANDLE(MPI_Message) :: message
    STATUSES(status, 1)
    integer :: length
    if (rank == 0) call MPI_Send(out, count, DOUBLE, other, 0, MPI_COMM_WORLD, error)
    call MPI_Mprobe(other, 0, MPI_COMM_WORLD, message, FIRST(status), error)
    call MPI_Get_count(FIRST(status), DOUBLE, length, error)
    call MPI_Mrecv(in, length, DOUBLE, message, MPI_STATUS_IGNORE, error)
    if (rank == 1) call MPI_Send(out, count, DOUBLE, other, 0, MPI_COMM_WORLD, error)
    call expect_ends(0, count - 1, stamp)
  end subroutine

  subroutine waitall()
    HANDLE(MPI_Request) :: requests(0:2 * messages - 1)
    STATUSES(statuses, 2 * messages)
    integer :: i
    do i = 0, messages - 1
      call MPI_Irecv(in(i * count), count, DOUBLE, other, i, MPI_COMM_WORLD, requests(i), error)
    end do
    do i = 0, messages - 1
      call MPI_Isend(out(i * count), count, DOUBLE, other, i, MPI_COMM_WORLD, &
                     requests(messages + i), error)
    end do
    call MPI_Waitall(2 * messages, requests, statuses, error)
    call expect_ends(0, count - 1, stamp)
  end subroutine

  subroutine make_vector(type)
    HANDLE(MPI_Datatype) :: type
    call MPI_Type_vector(count / 2, 2, 3, DOUBLE, type, error)
    call MPI_Type_commit(type, error)
  end subroutine

  subroutine commit()
    HANDLE(MPI_Datatype) :: type
    call make_vector(type)
    call MPI_Type_free(type, error)
  end subroutine

  subroutine exchange_vector()
    call MPI_Sendrecv(out, 1, vector, other, 0, in, 1, vector, other, 0, MPI_COMM_WORLD, &
                      MPI_STATUS_IGNORE, error)
    call expect_ends(0, count - 1, stamp)
  end subroutine

  subroutine pack_vector()
    integer :: position
    position = 0
    call MPI_Pack(out, 1, vector, in, size(in) * double_bytes, position, MPI_COMM_WORLD, error)
    call expect_ends(0, count - 1 - count / 3, stamp)
  end subroutine

  subroutine allreduce()
    call MPI_Allreduce(out, in, count, DOUBLE, MPI_SUM, MPI_COMM_WORLD, error)
    call expect_ends(0, count - 1, 2 * stamp)
  end subroutine

  subroutine alltoallw()
    integer :: counts(2), offsets(2)
    HANDLE(MPI_Datatype) :: types(2)
    counts = count
    offsets = [0, count * double_bytes]
    types = DOUBLE
    out(count) = stamp
    out(2 * count - 1) = stamp
    call MPI_Alltoallw(out, counts, offsets, types, in, counts, offsets, types, MPI_COMM_WORLD, &
                       error)
    call expect_ends(other * count, other * count + count - 1, stamp)
  end subroutine

  subroutine put_get()
    call MPI_Put(out, count, DOUBLE, other, start, count, DOUBLE, window, error)
    call MPI_Win_flush(other, window, error)
    call MPI_Get(in, count, DOUBLE, other, start, count, DOUBLE, window, error)
    call MPI_Win_flush(other, window, error)
    call expect_ends(0, count - 1, stamp)
  end subroutine

  subroutine accumulate()
    call MPI_Accumulate(out, count, DOUBLE, other, start, count, DOUBLE, MPI_MAX, window, error)
    call MPI_Win_flush(other, window, error)
    call MPI_Get(in, 1, DOUBLE, other, start + count - 1, 1, DOUBLE, window, error)
    call MPI_Win_flush(other, window, error)
    call expect(in(0), stamp)
  end subroutine

  subroutine independent()
    integer(MPI_OFFSET_KIND) :: offset
    offset = rank * count * double_bytes
    call MPI_File_write_at(file, offset, out, count, DOUBLE, MPI_STATUS_IGNORE, error)
    call MPI_File_read_at(file, offset, in, count, DOUBLE, MPI_STATUS_IGNORE, error)
    call expect_ends(0, count - 1, stamp)
  end subroutine

  subroutine collective()
    integer(MPI_OFFSET_KIND) :: offset
    offset = rank * count * double_bytes
    call MPI_File_write_at_all(file, offset, out, count, DOUBLE, MPI_STATUS_IGNORE, error)
    call MPI_File_read_at_all(file, offset, in, count, DOUBLE, MPI_STATUS_IGNORE, error)
    call expect_ends(0, count - 1, stamp)
  end subroutine

  subroutine use_and_free(comm)
    HANDLE(MPI_Comm) :: comm
    call MPI_Barrier(comm, error)
    call MPI_Comm_free(comm, error)
  end subroutine

  subroutine duplicate()
    HANDLE(MPI_Comm) :: comm
    call MPI_Comm_dup(MPI_COMM_WORLD, comm, error)
    call use_and_free(comm)
  end subroutine

  subroutine split_world()
    HANDLE(MPI_Comm) :: comm
    call MPI_Comm_split(MPI_COMM_WORLD, 0, other, comm, error)
    call use_and_free(comm)
  end subroutine

  subroutine create_group()
    HANDLE(MPI_Comm) :: comm
    call MPI_Comm_create_group(MPI_COMM_WORLD, group, 0, comm, error)
    call use_and_free(comm)
  end subroutine

  subroutine cart()
    HANDLE(MPI_Comm) :: comm
    call MPI_Cart_create(MPI_COMM_WORLD, 1, [2], [.true.], .false., comm, error)
    call use_and_free(comm)
  end subroutine

  subroutine subgroup()
    HANDLE(MPI_Group) :: alone
    integer :: place
    call MPI_Group_incl(group, 1, [rank], alone, error)
    call MPI_Group_rank(alone, place, error)
    call MPI_Group_free(alone, error)
    call expect(real(place, c_double), 0.0_c_double)
  end subroutine

  subroutine inquire_sizes()
    integer :: own, ranks, bytes
    call MPI_Comm_rank(MPI_COMM_WORLD, own, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    call MPI_Type_size(DOUBLE, bytes, error)
    call expect(real(own + ranks + bytes, c_double), real(rank + 10, c_double))
  end subroutine

  integer(MPI_ADDRESS_KIND) function window_bytes()
    window_bytes = count * double_bytes
  end function

  subroutine create_window()
    HANDLE(MPI_Win) :: made
    call MPI_Win_create(exposed, window_bytes(), double_bytes, MPI_INFO_NULL, MPI_COMM_WORLD, &
                        made, error)
    call MPI_Win_free(made, error)
  end subroutine

  subroutine make_window(made)
    HANDLE(MPI_Win) :: made
    ADDRESS :: memory
    call MPI_Win_allocate(window_bytes(), double_bytes, MPI_INFO_NULL, MPI_COMM_WORLD, memory, &
                          made, error)
  end subroutine

  subroutine allocate_window()
    HANDLE(MPI_Win) :: made
    call make_window(made)
    call MPI_Win_free(made, error)
  end subroutine

  subroutine run(name, case)
    character(*) :: name
    procedure(pingpong) :: case
    integer(c_long) :: times, i
    if (.not. begin_case(name // c_null_char)) return
    do
      times = next_batch()
      if (times == 0) return
      do i = 1, times
        stamp = stamp + 1
        out(0) = stamp
        out(count - 1) = stamp
        call case()
      end do
    end do
  end subroutine

  subroutine run_sized(suffix, doubles)
    character(*) :: suffix
    integer :: doubles
    count = doubles
    call run('messages.pingpong' // suffix, pingpong)
    call run('messages.probed' // suffix, probed)
    call run('messages.waitall' // suffix, waitall)
    call make_vector(vector)
    call run('datatypes.commit' // suffix, commit)
    call run('datatypes.sendrecv' // suffix, exchange_vector)
    call run('datatypes.pack' // suffix, pack_vector)
    call MPI_Type_free(vector, error)
    call run('collectives.allreduce' // suffix, allreduce)
    call run('collectives.alltoallw' // suffix, alltoallw)
    call make_window(window)
    call MPI_Win_lock_all(0, window, error)
    call MPI_Put(out, count, DOUBLE, other, start, count, DOUBLE, window, error)
    call MPI_Win_flush(other, window, error)
    call run('one-sided.put-get' // suffix, put_get)
    call run('one-sided.accumulate' // suffix, accumulate)
    call MPI_Win_unlock_all(window, error)
    call MPI_Win_free(window, error)
    call MPI_File_open(MPI_COMM_WORLD, 'calls.data', &
                       MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &
                       file, error)
    call run('files.independent' // suffix, independent)
    call run('files.collective' // suffix, collective)
    call MPI_File_close(file, error)
    call run('windows.create' // suffix, create_window)
    call run('windows.allocate' // suffix, allocate_window)
  end subroutine
end module

program main
  use calls
  implicit none
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  other = 1 - rank
  allocate(out(0:messages * large - 1), in(0:messages * large - 1), source=0.0_c_double)
  call start_timing()
  call run_sized('.small', small)
  call run_sized('.large', large)
  call MPI_Comm_group(MPI_COMM_WORLD, group, error)
  call run('communicators.dup', duplicate)
  call run('communicators.split', split_world)
  call run('communicators.create-group', create_group)
  call run('communicators.cart', cart)
  call run('groups.incl', subgroup)
  call run('inquiries.sizes', inquire_sizes)
  call MPI_Group_free(group, error)
  call MPI_Finalize(error)
end program
