/* Rank 1 uses rank 0's part while rank 0 makes no call. Usage:
 *   absent_target stopped   not even rank 0's service thread runs
 *   absent_target mapped    the same, but only with memory from MPI
 *   absent_target CALL...   the kernel starts to refuse these */
#define _GNU_SOURCE
#include <signal.h>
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

int main(int argc, char** argv) {
  start_test();
  int target = getpid();
  MPI_Bcast(&target, 1, MPI_INT, 0, MPI_COMM_WORLD);
  if (strcmp(argv[1], "mapped") == 0) {
    while_stopped(MPI_WIN_FLAVOR_ALLOCATE, target);
    while_stopped(MPI_WIN_FLAVOR_CREATE + kAllocMem, target);
    while_stopped(MPI_WIN_FLAVOR_DYNAMIC + kAllocMem, target);
  } else if (strcmp(argv[1], "stopped") != 0) {
    while_refused(argc - 1, argv + 1);
  } else if (can_read(target, &target)) {
    for (int i = 0; i < LENGTH(kFlavors); ++i) while_stopped(kFlavors[i], target);
  } else if (world_rank == 0) {
    puts("no single copy");
  }
  return finish_test();
}
