! Array sections with gaps, on three ranks. Each call is made on random sections and on contiguous
! copies of them, and must give the same results and leave the gaps alone.
#include "checks.f90"

#ifdef USE_MPI
#define INTERFACE mpi
#define HANDLE(kind) integer
#define A_STATUS(name) integer :: name(MPI_STATUS_SIZE)
#else
#define INTERFACE mpi_f08
#define HANDLE(kind) type(kind)
#define A_STATUS(name) type(MPI_Status) :: name
#endif

module sections
  use, intrinsic :: iso_c_binding
  use checks
  use INTERFACE
  implicit none
  integer, parameter :: operations = 31
  integer :: rank, next, previous, e
  integer(8) :: seed = 1
  HANDLE(MPI_Comm) :: world, ring
  HANDLE(MPI_Datatype) :: types(5)
  HANDLE(MPI_Op) :: custom
  HANDLE(MPI_File) :: file
  HANDLE(MPI_Win) :: window
  integer, asynchronous :: exposed(400)
  ! The extents of those types, in integers.
  integer, parameter :: widths(5) = [1, 2, 4, 5, 3]
contains
  integer function random(low, high)
    integer, intent(in) :: low, high
    seed = mod(seed * 48271, 2147483647_8)
    random = low + int(mod(seed, int(high - low + 1, 8)))
  end function

  ! Whatever the datatype, it combines the first integer of each element.
  subroutine combine(in, inout, length, datatype)
#ifdef USE_MPI
    integer :: in(*), inout(*)
#define LEFT in
#define RIGHT inout
#else
    type(c_ptr), value :: in, inout
    integer, pointer :: LEFT(:), RIGHT(:)
#endif
    integer :: length, width, i
    HANDLE(MPI_Datatype) :: datatype
    width = sum(widths, [(types(i) == datatype, i = 1, 5)])
    call check(width > 0, "an operation gets the program's datatype")
#ifndef USE_MPI
    call c_f_pointer(in, LEFT, [length * width])
    call c_f_pointer(inout, RIGHT, [length * width])
#endif
    do i = 1, length * width, width
      RIGHT(i) = LEFT(i) - 3 * RIGHT(i)
    end do
  end subroutine

  subroutine set_up()
    world = MPI_COMM_WORLD
    call MPI_Comm_rank(world, rank, e)
    next = mod(rank + 1, 3)
    previous = mod(rank + 2, 3)
    call MPI_Cart_create(world, 1, [3], [.true.], .false., ring, e)
    types(1) = MPI_INTEGER
    types(2) = MPI_2INTEGER
    call MPI_Type_vector(2, 1, 3, MPI_INTEGER, types(3), e)
    call MPI_Type_indexed(3, [2, 1, 1], [3, 0, 2], MPI_INTEGER, types(4), e)
    call MPI_Type_create_resized(MPI_2INTEGER, 0_8, 12_8, types(5), e)
    call MPI_Type_commit(types(3), e)
    call MPI_Type_commit(types(4), e)
    call MPI_Type_commit(types(5), e)
    call MPI_Op_create(combine, .false., custom, e)
    call MPI_File_open(world, 'data', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file, e)
    call MPI_Win_create(exposed, 1600_8, 4, MPI_INFO_NULL, world, window, e)
  end subroutine

  ! Each buffer has room for 3 * n elements of types(which).
  subroutine operate(operation, s, r, n, which)
    integer, intent(in) :: operation, n, which
    integer, asynchronous :: s(:, :, :), r(:, :, :)
    HANDLE(MPI_Datatype) :: t
    HANDLE(MPI_Request) :: q(2)
    HANDLE(MPI_Message) :: message
    HANDLE(MPI_Op) :: op
    A_STATUS(status)
    integer, asynchronous :: counts(3), places(3), bytes(3)
    integer :: i, got, packed
    integer(8) :: offset
    logical :: flag
    t = types(which)
    op = custom
    if (which == 1) op = MPI_SUM
    if (which == 2) op = MPI_MAXLOC
    counts = [n, 0, n / 2]
    places = [2 * n, 1, 0]
    bytes = places * widths(which) * 4
    offset = rank * 2000
    q = MPI_REQUEST_NULL
    select case (operation)
    case (1)
      call MPI_Irecv(r, 3 * n, t, previous, 0, world, q(1), e)
      call PMPI_Issend(s, 2 * n, t, next, 0, world, q(2), e)
      call MPI_Wait(q(1), status, e)
      call MPI_Get_count(status, t, got, e)
      call check(got == 2 * n, 'the count of a short message')
    case (2)
      call MPI_Sendrecv(s, n, t, next, 0, r, n, t, previous, 0, world, status, e)
      call MPI_Sendrecv_replace(s, 3 * n, t, next, 0, previous, 0, world, status, e)
    case (3)
      call MPI_Isend(s, 3 * n, t, next, 0, world, q(1), e)
      call MPI_Request_free(q(1), e)
      call MPI_Mprobe(previous, 0, world, message, status, e)
      call MPI_Imrecv(r, 3 * n, t, message, q(2), e)
      call MPI_Wait(q(2), status, e)
      call MPI_Barrier(world, e)
    case (4)
      call MPI_Recv_init(r, 3 * n, t, previous, 0, world, q(1), e)
      call MPI_Send_init(s, 3 * n, t, next, 0, world, q(2), e)
      call run_twice()
    case (5)
      call MPI_Precv_init(r, 3, int(n, 8), t, previous, 0, world, MPI_INFO_NULL, q(1), e)
      call MPI_Psend_init(s, max(n, 1), 3_8 * min(n, 1), t, next, 0, world, MPI_INFO_NULL, q(2), e)
      call MPI_Startall(2, q, e)
      s = s + 5
      call MPI_Pready_range(0, max(n, 1) - 1, q(2), e)
      flag = .false.
      do while (.not. flag)
        call MPI_Parrived(q(1), 0, flag, e)
      end do
      got = r(1, 1, 1)
      call MPI_Waitall(2, q, MPI_STATUSES_IGNORE, e)
      call check(got == r(1, 1, 1), 'a partition that has arrived is in place')
      call MPI_Request_free(q(1), e)
      call MPI_Request_free(q(2), e)
    case (6)
      call MPI_Ibcast(r, 3 * n, t, 1, world, q(1), e)
    case (7)
      call MPI_Igather(s, n, t, r, n, t, 2, world, q(1), e)
    case (8)
      call MPI_Igatherv(s, counts(rank + 1), t, r, counts, places, t, 0, world, q(1), e)
    case (9)
      call MPI_Iscatterv(s, counts, places, t, r, counts(rank + 1), t, 1, world, q(1), e)
    case (10)
      call MPI_Scatter_init(s, n, t, r, n, t, 0, world, MPI_INFO_NULL, q(1), e)
      call run_twice()
    case (11)
      call MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, r, counts, places, t, world, q(1), e)
    case (12)
      call MPI_Alltoall(s, n, t, r, n, t, world, e)
    case (13)
      counts = n
      call MPI_Ialltoallw(s, counts, bytes_apart(), [t, t, t], r, counts, bytes_apart(), &
                          [t, t, t], world, q(1), e)
    case (14)
      call MPI_Ineighbor_alltoall(s, n, t, r, n, t, ring, q(1), e)
    case (15)
      call MPI_Ineighbor_alltoallw(s, [n, n], [int(bytes(1), 8), 0_8], [t, t], r, [n, n], &
                                   [0_8, int(bytes(1), 8)], [t, t], ring, q(1), e)
    case (16)
      call MPI_Ireduce(s, r, 3 * n, t, op, 1, world, q(1), e)
    case (17)
      call MPI_Allreduce_init(MPI_IN_PLACE, r, 2 * n, t, op, world, MPI_INFO_NULL, q(1), e)
      call run_twice()
    case (18)
      call MPI_Ireduce_scatter(s, r, counts, t, op, world, q(1), e)
    case (19)
      call MPI_Ireduce_scatter_block(MPI_IN_PLACE, r, n, t, op, world, q(1), e)
    case (20)
      call MPI_Iexscan(s, r, 3 * n, t, op, world, q(1), e)
    case (21)
      call MPI_Reduce_local(s, r, 3 * n, t, op, e)
      call MPI_Scan(r, s, n, t, op, world, e)
    case (22)
      ! The program may use the rest of the section meanwhile, and all of it once it is done.
      call MPI_Iallreduce(s, r, n, t, op, world, q(1), e)
      r(size(r, 1), size(r, 2), size(r, 3)) = -7
      flag = .false.
      do while (.not. flag)
        call MPI_Request_get_status(q(1), flag, status, e)
      end do
      r = r + 1
    case (23)
      packed = 0
      call MPI_Pack(s, 2 * n, t, r, 4 * size(r), packed, world, e)
      packed = 0
      call MPI_Unpack(r, 4 * size(r), packed, s, n, t, world, e)
    case (24)
      packed = 0
      offset = 0
      call MPI_Pack_external('external32', s, n, t, r, 4_8 * size(r), offset, e)
    case (25)
      call MPI_File_iwrite_at(file, offset, s, 3 * n, t, q(1), e)
      call MPI_Wait(q(1), status, e)
      call MPI_File_iread_at_all(file, offset, r, 2 * n, t, q(1), e)
    case (26)
      call MPI_File_write_at_all_begin(file, offset, s, 3 * n, t, e)
      call MPI_File_write_at_all_end(file, s, status, e)
      call MPI_File_read_at_all_begin(file, offset, r, 3 * n, t, e)
      call MPI_File_read_at_all_end(file, r, status, e)
    case (27)
      call fence()
      call MPI_Put(s, 3 * n, t, next, 0_8, 3 * n, t, window, e)
      call MPI_Win_fence(0, window, e)
      call MPI_Get(r, 3 * n, t, previous, 0_8, 3 * n, t, window, e)
      call MPI_Win_fence(MPI_MODE_NOSUCCEED, window, e)
    case (28)
      call fence()
      if (which > 2) op = MPI_REPLACE
      call MPI_Accumulate(s, 3 * n, t, next, 0_8, 3 * n, t, op, window, e)
      call MPI_Win_fence(0, window, e)
      call MPI_Get_accumulate(s, -1, MPI_DATATYPE_NULL, r, 3 * n, t, next, 0_8, 3 * n, t, &
                              MPI_NO_OP, window, e)
      call MPI_Win_fence(MPI_MODE_NOSUCCEED, window, e)
    case (29)
      call fence()
      call MPI_Fetch_and_op(s, r, MPI_2INTEGER, next, 0_8, MPI_MAXLOC, window, e)
      call MPI_Win_fence(0, window, e)
      call MPI_Compare_and_swap(r, r, s, MPI_INTEGER, next, 0_8, window, e)
      call MPI_Win_fence(MPI_MODE_NOSUCCEED, window, e)
    case (30)
      call MPI_Isendrecv(s, 12 * n, MPI_BYTE, next, 0, r, 3 * n, MPI_REAL, previous, 0, world, &
                         q(1), e)
    case (31)
#if defined(USE_MPI) || defined(OPENMPI)
      call MPI_Iallgather(s, n, t, r, n, t, world, q(1), e)
#else
      call MPI_Iallgatherv(s, int(counts(rank + 1), 8), t, r, int(counts, 8), int(places, 8), t, &
                           world, q(1), e)
#endif
    end select
    call MPI_Waitall(2, q, MPI_STATUSES_IGNORE, e)
  contains
    function bytes_apart()
      integer :: bytes_apart(3)
      bytes_apart = [2, 0, 1] * n * widths(which) * 4
    end function

    subroutine run_twice()
      do got = 1, 2
        s = s + got
        r = r - got
        do i = 1, 2
          if (q(i) /= MPI_REQUEST_NULL) call MPI_Start(q(i), e)
        end do
        call MPI_Waitall(2, q, MPI_STATUSES_IGNORE, e)
      end do
      do i = 1, 2
        if (q(i) /= MPI_REQUEST_NULL) call MPI_Request_free(q(i), e)
      end do
    end subroutine

    subroutine fence()
      exposed = [(7 * i, i = 1, size(exposed))]
      call MPI_Win_fence(0, window, e)
    end subroutine
  end subroutine

  ! Bounds and steps for a section of that shape, in an array of 12 by 12 by 12.
  subroutine place(extents, first, last, step)
    integer, intent(in) :: extents(3)
    integer, intent(out) :: first(3), last(3), step(3)
    integer :: i
    do i = 1, 3
      step(i) = random(1, min(3, 11 / max(extents(i) - 1, 1)))
      first(i) = random(1, 12 - (extents(i) - 1) * step(i))
      last(i) = first(i) + (extents(i) - 1) * step(i)
      if (random(1, 4) > 1) cycle
      first(i) = 13 - first(i)
      last(i) = 13 - last(i)
      step(i) = -step(i)
    end do
  end subroutine

  subroutine compare(operation)
    integer, intent(in) :: operation
    integer, dimension(12, 12, 12), target :: s, r, wanted_s, wanted_r
    integer, allocatable :: plain_s(:, :, :), plain_r(:, :, :)
    integer :: extents(3), a(3), b(3), c(3), x(3), y(3), z(3), i, n, which
    character(40) :: what
    extents = [random(1, 12), random(2, 5), random(1, 5)]
    call place(extents, a, b, c)
    call place(extents, x, y, z)
    which = random(1, 5)
    n = product(extents) / (3 * widths(which))
    if (random(1, 2) == 1) n = random(0, n)
    s = reshape([(mod(i * 37 + rank * 11, 1009), i = 1, size(s))], shape(s))
    r = reshape([(mod(i * 53 + rank * 17, 997), i = 1, size(r))], shape(r))
    wanted_s = s
    wanted_r = r
#define OF_S a(1):b(1):c(1), a(2):b(2):c(2), a(3):b(3):c(3)
#define OF_R x(1):y(1):z(1), x(2):y(2):z(2), x(3):y(3):z(3)
    plain_s = s(OF_S)
    plain_r = r(OF_R)
    call operate(operation, plain_s, plain_r, n, which)
    wanted_s(OF_S) = plain_s
    wanted_r(OF_R) = plain_r
    call operate(operation, s(OF_S), &
                 r(OF_R), n, which)
    write (what, '(a, i0, a, i0)') 'operation ', operation, ' with type ', which
    call check(all(s == wanted_s) .and. all(r == wanted_r), what)
  end subroutine

  subroutine other_elements()
    type, bind(C) :: particle
      integer :: id
      real :: place(3)
    end type
    type(particle), asynchronous, target :: p(6)
    real, pointer, asynchronous :: heights(:)
    character(5), asynchronous :: words(4)
    integer, asynchronous :: numbers(4)
    integer, parameter :: grid(2, 2) = reshape([1, 2, 3, 4], [2, 2])
    HANDLE(MPI_Request) :: q
    integer(MPI_ADDRESS_KIND) :: first, second
    integer :: i
    p = [(particle(i, 10.0 * i), i = 1, 6)]
    call MPI_Irecv(p(6:4:-2), 32, MPI_BYTE, 0, 0, MPI_COMM_SELF, q, e)
    call MPI_Send(p(1:3:2), 32, MPI_BYTE, 0, 0, MPI_COMM_SELF, e)
    call MPI_Wait(q, MPI_STATUS_IGNORE, e)
    call check(all(p%id == [1, 2, 3, 3, 5, 1]), 'a section of a derived type')

    words = ['aaaaa', 'bbbbb', 'ccccc', 'ddddd']
    call MPI_Irecv(words(2::2), 7, MPI_CHARACTER, 0, 0, MPI_COMM_SELF, q, e)
    call MPI_Send('1234567', 7, MPI_CHARACTER, 0, 0, MPI_COMM_SELF, e)
    call MPI_Wait(q, MPI_STATUS_IGNORE, e)
    call check(all(words == ['aaaaa', '12345', 'ccccc', '67ddd']), 'a section of characters')

    call MPI_Irecv(numbers(3:1:2), 0, MPI_INTEGER, 0, 0, MPI_COMM_SELF, q, e)
    call MPI_Send(grid(1, 2:1), 0, MPI_INTEGER, 0, 0, MPI_COMM_SELF, e)
    call MPI_Wait(q, MPI_STATUS_IGNORE, e)

    numbers = [1, 2, 3, 4]
    call MPI_Allgather(cshift(numbers, 1), 4, MPI_INTEGER, p%id, 4, MPI_INTEGER, MPI_COMM_SELF, e)
    call check(all(p(:4)%id == [2, 3, 4, 1]), 'the result of a function')
    call MPI_Allgather(transpose(grid + rank - rank), 4, MPI_INTEGER, numbers, 4, MPI_INTEGER, &
                       MPI_COMM_SELF, e)
    call check(all(numbers == [1, 3, 2, 4]), 'a transposed array')

    heights => p%place(3)
    call through_a_pointer(heights)
    call check(all(nint(p%place(3)) == [30, 60, 90, 90, 150, 30]), 'a pointer to components')
    heights = heights / 3

    ! gfortran passes a copy of these, which is gone when the call returns.
#ifndef __GFORTRAN__
    call MPI_Iallreduce(MPI_IN_PLACE, heights(::2), 3, MPI_REAL, MPI_SUM, world, q, e)
    call MPI_F_sync_reg(p%id)
    call MPI_Wait(q, MPI_STATUS_IGNORE, e)
    call check(all(nint(p%place(3)) == [30, 20, 90, 30, 150, 10]), 'a component of each element')
    call MPI_Irecv(words(:)(2:3), 8, MPI_CHARACTER, 0, 0, MPI_COMM_SELF, q, e)
    call MPI_Send('ABCDEFGH', 8, MPI_CHARACTER, 0, 0, MPI_COMM_SELF, e)
    call MPI_Wait(q, MPI_STATUS_IGNORE, e)
    call check(all(words == ['aABaa', '1CD45', 'cEFcc', '6GHdd']), 'a part of each string')
    call MPI_Get_address(p(2:)%id, first, e)
    call MPI_Get_address(p(2), second, e)
    call check(first == second, "a section's address")
#endif
  end subroutine

  subroutine through_a_pointer(numbers)
    real, pointer, asynchronous :: numbers(:)
    HANDLE(MPI_Request) :: q
    call MPI_Iallreduce(MPI_IN_PLACE, numbers, 6, MPI_REAL, MPI_SUM, world, q, e)
    call MPI_Wait(q, MPI_STATUS_IGNORE, e)
  end subroutine

  subroutine leave_on_the_stack(number)
    integer, intent(in) :: number
    integer(8), volatile :: words(2000)
    words = number
  end subroutine

  ! gfortran leaves a field of these arrays' descriptors unset.
  subroutine values_of_intrinsics(numbers)
    integer, intent(in) :: numbers(4)
    integer, allocatable, asynchronous :: from(:), to(:, :)
    HANDLE(MPI_Request) :: q
    from = pack(numbers, numbers > 0)
    to = reshape(0 * numbers, [2, size(from) / 2])
    call MPI_Iallgather(from, 4, MPI_INTEGER, to, 4, MPI_INTEGER, MPI_COMM_SELF, q, e)
    call MPI_Wait(q, MPI_STATUS_IGNORE, e)
    call MPI_Iallgather(from(::2), 2, MPI_INTEGER, to(2, :), 2, MPI_INTEGER, MPI_COMM_SELF, q, e)
    call MPI_Wait(q, MPI_STATUS_IGNORE, e)
    call check(all([to] == numbers([1, 1, 3, 3])), 'arrays that intrinsic functions made')
  end subroutine

  ! Large enough to go in pieces.
  subroutine long_rows()
    integer, allocatable, asynchronous :: u(:, :)
    HANDLE(MPI_Request) :: q(2)
    integer :: i
    allocate (u(3, 100000))
    u = reshape([(i + rank, i = 1, size(u))], shape(u))
    call MPI_Irecv(u(1, size(u, 2):1:-1), size(u, 2), MPI_INTEGER, previous, 0, world, q(1), e)
    call MPI_Isend(u(3, :), size(u, 2), MPI_INTEGER, next, 0, world, q(2), e)
    call MPI_Waitall(2, q, MPI_STATUSES_IGNORE, e)
    call check(all(u(1, :) == u(3, size(u, 2):1:-1) - rank + previous), 'a long row')
    call check(all(u(2, :) == u(3, :) - 1), 'the row between')
  end subroutine

  ! An optimiser that took the variable to be out of MPI_Wait's reach would keep its first value.
  subroutine asynchronous_protects()
    integer, asynchronous :: got
    HANDLE(MPI_Request) :: q
    call check(MPI_SUBARRAYS_SUPPORTED .and. MPI_ASYNC_PROTECTS_NONBLOCKING, 'the two promises')
    call MPI_Irecv(got, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, q, e)
    block
      integer :: before
      before = got
      call MPI_Send(before + 1, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, e)
      call MPI_Wait(q, MPI_STATUS_IGNORE, e)
      call check(got == before + 1, 'an asynchronous variable is read anew')
    end block
  end subroutine

  subroutine mistakes()
    integer, asynchronous :: u(4, 10)
    HANDLE(MPI_Request) :: q
    HANDLE(MPI_Win) :: other
    call MPI_Comm_set_errhandler(ring, MPI_ERRORS_RETURN, e)
    call MPI_Irecv(u(1, :), 11, MPI_INTEGER, 0, 0, ring, q, e)
    call expect(MPI_ERR_BUFFER, 'buf is an array section of 40 bytes')
    call MPI_Iallgather(u(1, :), 4, MPI_INTEGER, u(2, :), 4, MPI_INTEGER, ring, q, e)
    call expect(MPI_ERR_BUFFER, 'recvbuf is an array section of 40 bytes')
    call MPI_Isend(u(1, :), -1, MPI_INTEGER, 0, 0, ring, q, e)
    call expect(MPI_ERR_COUNT, 'negative')
    call MPI_Isend(u(1, :), 2, MPI_DATATYPE_NULL, 0, 0, ring, q, e)
    call expect(MPI_ERR_TYPE, 'datatype')
    call MPI_Iallreduce(u(1, :), u(2, :), 10, MPI_INTEGER, MPI_OP_NULL, ring, q, e)
    call expect(MPI_ERR_OP, 'op')
    call MPI_Win_create(u(1, :), 40_8, 4, MPI_INFO_NULL, ring, other, e)
    call expect(MPI_ERR_BUFFER, 'base is an array section with gaps, but must be contiguous')
    ! Away from the root, the buffer may be anything.
    if (rank == 0) then
      call MPI_Igather(u(1, :), 2, MPI_INTEGER, u(2, :), 2, MPI_INTEGER, 0, world, q, e)
    else
      call MPI_Igather(u(1, :), 2, MPI_INTEGER, u(2, :), 99, MPI_DATATYPE_NULL, 0, world, q, e)
    end if
    call MPI_Wait(q, MPI_STATUS_IGNORE, e)
  contains
    subroutine expect(wanted, words)
      integer, intent(in) :: wanted
      character(*), intent(in) :: words
      character(MPI_MAX_ERROR_STRING) :: text
      integer :: class, length, ignored
      call MPI_Error_class(e, class, ignored)
      call MPI_Error_string(e, text, length, ignored)
      call check(class == wanted .and. index(text, words) > 0, words // ', not ' // trim(text))
    end subroutine
  end subroutine

#ifndef USE_MPI
  subroutine negate_on_writing(memory, datatype, count, stored, position, state, e)
    type(c_ptr), value :: memory, stored
    type(MPI_Datatype) :: datatype
    integer :: count, e
    integer(8) :: position, state
    integer, pointer :: from(:), to(:)
    call check(datatype == MPI_INTEGER .and. position == 0, "a conversion gets the program's type")
    call c_f_pointer(memory, from, [count])
    call c_f_pointer(stored, to, [count])
    to = -from
    e = MPI_SUCCESS
  end subroutine

  subroutine copy_on_reading(memory, datatype, count, stored, position, state, e)
    type(c_ptr), value :: memory, stored
    type(MPI_Datatype) :: datatype
    integer :: count, e
    integer(8) :: position, state
    integer, pointer :: from(:), to(:)
    call c_f_pointer(stored, from, [count])
    call c_f_pointer(memory, to, [count])
    to = from
    e = MPI_SUCCESS
  end subroutine

  subroutine four_bytes(datatype, extent, state, e)
    type(MPI_Datatype) :: datatype
    integer(8) :: extent, state
    integer :: e
    extent = 4
    e = MPI_SUCCESS
  end subroutine

  subroutine conversions()
    integer, asynchronous :: u(3, 4)
    type(MPI_Request) :: q
    integer :: i
    u = reshape([(i, i = 1, 12)], shape(u))
    call MPI_Register_datarep('negated', copy_on_reading, negate_on_writing, four_bytes, 0_8)
    call MPI_File_set_view(file, 16_8 * rank, MPI_INTEGER, MPI_INTEGER, 'negated', MPI_INFO_NULL)
    call MPI_File_write_at(file, 0_8, u(1, :), 4, MPI_INTEGER, MPI_STATUS_IGNORE)
    call MPI_File_iread_at(file, 0_8, u(3, :), 4, MPI_INTEGER, q)
    call MPI_Wait(q, MPI_STATUS_IGNORE)
    call check(all(u(3, :) == -u(1, :)) .and. all(u(2, :) == [2, 5, 8, 11]), 'a conversion')
  end subroutine
#endif
end module

program main
  use sections
  implicit none
  integer :: round, operation
  call MPI_Init(e)
  call set_up()
  do round = 1, 12
    do operation = 1, operations
      call compare(operation)
    end do
  end do
  call other_elements()
  call leave_on_the_stack(8)
  call values_of_intrinsics([1, 2, 3, 4])
  call long_rows()
  call asynchronous_protects()
  call mistakes()
#ifndef USE_MPI
  call conversions()
#endif
  call MPI_File_close(file, e)
  call MPI_Win_free(window, e)
  call MPI_Finalize(e)
end program
