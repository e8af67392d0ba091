/* Rank 1 uses rank 0's part while rank 0 makes no call. Usage:
 *   absent_target stopped   not even rank 0's service thread runs
 *   absent_target mapped    the same, but only with memory from MPI
 *   absent_target bystander rank 0 runs, but rank 2 is stopped with rank 1's operations undone
 *   absent_target locked    rank 2 is in an accumulate at rank 0 when that looks at its mailbox
 *   absent_target CALL...   the kernel starts to refuse these */
#define _GNU_SOURCE
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "../../../engine/refusal.h"
#include "../../window.h"

/* More than a mailbox and its staging buffer hold. */
enum { kInts = 100000, kBurst = 700 };

static void use(const Window* window, int seed) {
  static int sent[kInts], fetched[kInts];
  const MPI_Aint start = window->start[0];
  MPI_Win win = window->win;
  MPI_Datatype spaced;
  MPI_Type_vector(kBurst, 1, 2, MPI_INT, &spaced);
  MPI_Type_commit(&spaced);
  for (int i = 0; i < kInts; ++i) sent[i] = seed + i;

  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
  /* It is first, so that it is what meets a new refusal. */
  MPI_Get_accumulate(sent, 3, MPI_INT, fetched, 3, MPI_INT, 0, start, 3, MPI_INT, MPI_SUM, win);
  MPI_Get_accumulate(NULL, 0, MPI_INT, &fetched[3], 3, MPI_INT, 0, start, 3, MPI_INT, MPI_NO_OP,
                     win);
  MPI_Win_flush(0, win);
  for (int i = 0; i < 3; ++i) CHECK_EQUAL(fetched[3 + i], fetched[i] + sent[i]);

  MPI_Put(sent, kInts, MPI_INT, 0, start, kInts, MPI_INT, win);
  MPI_Win_flush(0, win);
  MPI_Accumulate(sent, kInts, MPI_INT, 0, start, kInts, MPI_INT, MPI_SUM, win);
  for (int i = 0; i < kBurst; ++i) {
    MPI_Fetch_and_op(&seed, &fetched[i], MPI_INT, 0, start + i * sizeof(int), MPI_SUM, win);
  }
  MPI_Win_flush_local(0, win);
  for (int i = 0; i < kBurst; ++i) CHECK_EQUAL(fetched[i], 2 * sent[i]);
  int found = 3 * seed;
  MPI_Compare_and_swap(&sent[5], &found, &found, MPI_INT, 0, start, win);
  MPI_Win_unlock(0, win);
  CHECK_EQUAL(found, 3 * seed);

  MPI_Win_lock_all(0, win);
  MPI_Get(fetched, kBurst, MPI_INT, 0, start, 1, spaced, win);
  MPI_Win_flush_all(win);
  CHECK_EQUAL(fetched[0], sent[5]);
  for (int i = 1; i < kBurst; ++i)
    CHECK_EQUAL(fetched[i], 2 * sent[2 * i] + seed * (2 * i < kBurst));
  MPI_Get(fetched, kInts, MPI_INT, 0, start, kInts, MPI_INT, win);
  MPI_Win_unlock_all(win);
  for (int i = 1; i < kInts; ++i) CHECK_EQUAL(fetched[i], 2 * sent[i] + seed * (i < kBurst));
  MPI_Type_free(&spaced);
}

static int can_read(int process, int* place) {
  MPI_Aint address = (MPI_Aint)place;
  MPI_Bcast(&address, 1, MPI_AINT, 0, MPI_COMM_WORLD);
  int value;
  const struct iovec here = {&value, sizeof value}, there = {(void*)address, sizeof value};
  int works = process_vm_readv(process, &here, 1, &there, 1, 0) > 0;
  MPI_Bcast(&works, 1, MPI_INT, 1, MPI_COMM_WORLD);
  return works;
}

static void while_stopped(int flavor, int target) {
  Window window = open_window(flavor, kInts * sizeof(int));
  MPI_Barrier(MPI_COMM_WORLD);
  if (world_rank == 0) {
    raise(SIGSTOP);
  } else {
    while (!is_stopped(target)) usleep(1000);
    use(&window, 3);
    kill(target, SIGCONT);
  }
  close_window(&window);
}

static void while_refused(int calls, char** names) {
  Window window = open_window(MPI_WIN_FLAVOR_CREATE, (kInts + 1) * sizeof(int));
  if (world_rank == 0) {
    while (__atomic_load_n((int*)window.base + kInts, __ATOMIC_RELAXED) == 0) usleep(1000);
  } else {
    use(&window, 3);
    for (int i = 0; i < calls; ++i) refuse(number_of(names[i]));
    use(&window, 4);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window.win);
    MPI_Put(&calls, 1, MPI_INT, 0, kInts * sizeof(int), 1, MPI_INT, window.win);
    MPI_Win_unlock(0, window.win);
  }
  close_window(&window);
}

static void beside_a_stopped_rank(int stranded_ints) {
  static int stranded[kInts];
  int bystander = getpid();
  MPI_Bcast(&bystander, 1, MPI_INT, 2, MPI_COMM_WORLD);
  Window window = open_window(MPI_WIN_FLAVOR_CREATE, kInts * sizeof(int));
  Window other = open_window(MPI_WIN_FLAVOR_CREATE, kInts * sizeof(int));
  fill_pattern(other.base, kInts * sizeof(int), 5);
  MPI_Barrier(MPI_COMM_WORLD);
  if (world_rank == 2) {
    raise(SIGSTOP);
  } else if (world_rank == 1) {
    while (!is_stopped(bystander)) usleep(1000);
    MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, other.win);
    MPI_Get(stranded, stranded_ints, MPI_INT, 2, 0, stranded_ints, MPI_INT, other.win);
    use(&window, 3);
    kill(bystander, SIGCONT);
    MPI_Win_unlock(2, other.win);
    CHECK(has_pattern(stranded, stranded_ints * sizeof(int), 5));
  }
  close_window(&window);
  close_window(&other);
}

enum { kHolding = 1, kFlushed, kPage = 1 << 16 };
static volatile int* stage;
static void* operand;

/* A sleeping rank also looks about now and then, which would hide that nobody has woken it. */
int ppoll(struct pollfd* files, nfds_t count, const struct timespec* limit, const sigset_t* mask) {
  struct timespec left = limit != NULL ? *limit : (struct timespec){0, 0};
  const int is_endless =
      limit == NULL || (world_rank == 0 && stage != NULL && left.tv_nsec > 100000000);
  return (int)syscall(SYS_ppoll, files, count, is_endless ? NULL : &left, mask, _NSIG / 8);
}

static void linger(int signal) {
  (void)signal;
  *stage = kHolding;
  usleep(100000);
  mprotect(operand, kPage, PROT_READ);
}

/* A fault on its operand keeps rank 2 in its accumulate. Rank 0 is not woken after that. */
static void while_locked(void) {
  MPI_Win shared;
  MPI_Aint size;
  int unit;
  MPI_Win_allocate_shared(sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &stage, &shared);
  MPI_Win_shared_query(shared, 0, &size, &unit, &stage);
  Window mapped = open_window(MPI_WIN_FLAVOR_CREATE + kAllocMem, sizeof(int));
  Window own = open_window(MPI_WIN_FLAVOR_CREATE, sizeof(int));
  if (world_rank == 2) {
    operand = mmap(NULL, kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = linger}, NULL);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, mapped.win);
    MPI_Accumulate(operand, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, mapped.win);
    MPI_Win_unlock(0, mapped.win);
    while (*stage != kFlushed) usleep(1000);
  } else if (world_rank == 1) {
    while (*stage != kHolding) usleep(1000);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, own.win);
    MPI_Put(&unit, 1, MPI_INT, 0, 0, 1, MPI_INT, own.win);
    MPI_Win_unlock(0, own.win);
    *stage = kFlushed;
  }
  close_window(&own);
  stage = NULL;
  close_window(&mapped);
  MPI_Win_free(&shared);
}

int main(int argc, char** argv) {
  start_test();
  int target = getpid();
  MPI_Bcast(&target, 1, MPI_INT, 0, MPI_COMM_WORLD);
  if (strcmp(argv[1], "mapped") == 0) {
    while_stopped(MPI_WIN_FLAVOR_ALLOCATE, target);
    while_stopped(MPI_WIN_FLAVOR_CREATE + kAllocMem, target);
    while_stopped(MPI_WIN_FLAVOR_DYNAMIC + kAllocMem, target);
  } else if (strcmp(argv[1], "bystander") == 0) {
    beside_a_stopped_rank(1);
    beside_a_stopped_rank(1 << 16);
  } else if (strcmp(argv[1], "locked") == 0) {
    while_locked();
  } else if (strcmp(argv[1], "stopped") != 0) {
    while_refused(argc - 1, argv + 1);
  } else if (can_read(target, &target)) {
    for (int i = 0; i < LENGTH(kFlavors); ++i) while_stopped(kFlavors[i], target);
  } else if (world_rank == 0) {
    puts("no single copy");
  }
  return finish_test();
}
