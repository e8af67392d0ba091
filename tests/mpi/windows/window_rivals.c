/* Many origins at one target, which comes and goes, and windows beyond the host's pools.
 * ranks: 4 2 */
#include <unistd.h>

#include "../window.h"

/* Short and long updates meet in the same elements, and the target makes its own. */
static void updates(int flavor) {
  enum { kRounds = 100, kLongs = 2500, kLongEvery = 10 };
  static long ones[kLongs];
  Window window = open_window(flavor, sizeof ones);
  const MPI_Aint start = window.start[0];
  for (int i = 0; i < kLongs; ++i) ones[i] = 1;
  long last = -1, found = 0;
  MPI_Win_lock_all(0, window.win);
  for (int round = 0; round < kRounds; ++round) {
    if (world_rank == 0 && round % 25 == 0) usleep(500);
    if (round % kLongEvery == 0) {
      MPI_Accumulate(ones, kLongs, MPI_LONG, 0, start, kLongs, MPI_LONG, MPI_SUM, window.win);
    }
    MPI_Fetch_and_op(ones, &found, MPI_LONG, 0, start, MPI_SUM, window.win);
    MPI_Win_flush(0, window.win);
    CHECK(found > last);
    last = found;
    for (long expected = -1; found != expected;) {
      expected = found;
      const long desired = expected + 1;
      MPI_Compare_and_swap(&desired, &expected, &found, MPI_LONG, 0, start, window.win);
      MPI_Win_flush(0, window.win);
    }
  }
  MPI_Win_unlock_all(window.win);
  MPI_Barrier(MPI_COMM_WORLD);
  const long* sums = window.base;
  for (int i = 0; i < kLongs && world_rank == 0; ++i) {
    CHECK_EQUAL(sums[i], world_size * (kRounds / kLongEvery + (i == 0 ? 2 * kRounds : 0)));
  }
  close_window(&window);
}

/* After a fence, a long get finds every rank's short put, though the target may be slow to leave.
 */
static void long_get_after_short_puts(int flavor) {
  enum { kRounds = 40, kInts = 20000 };
  static int fetched[kInts];
  Window window = open_window(flavor, sizeof fetched);
  MPI_Win_fence(0, window.win);
  for (int round = 1; round <= kRounds; ++round) {
    const int target = round % world_size;
    const MPI_Aint start = window.start[target];
    MPI_Put(&round, 1, MPI_INT, target, start + world_rank * sizeof(int), 1, MPI_INT, window.win);
    MPI_Win_fence(0, window.win);
    const int* seen = window.base;
    if (world_rank != target) {
      MPI_Get(fetched, kInts, MPI_INT, target, start, kInts, MPI_INT, window.win);
      MPI_Win_fence(0, window.win);
      seen = fetched;
    }
    for (int rank = 0; rank < world_size; ++rank) CHECK_EQUAL(seen[rank], round);
    if (world_rank == target) MPI_Win_fence(0, window.win);
  }
  close_window(&window);
}

static void add_under_lock(MPI_Win win, int target, MPI_Aint place) {
  int value;
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
  MPI_Get(&value, 1, MPI_INT, target, place, 1, MPI_INT, win);
  MPI_Win_flush(target, win);
  ++value;
  MPI_Put(&value, 1, MPI_INT, target, place, 1, MPI_INT, win);
  MPI_Win_unlock(target, win);
}

/* Rank 0 alone has used up its locks and its lists of regions. */
static void many_windows(void) {
  enum { kWindows = 1030 };
  static MPI_Win own[kWindows];
  for (int i = 0; i < kWindows && world_rank == 0; ++i) {
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &own[i]);
  }
  for (int i = 0; i < LENGTH(kFlavors); ++i) {
    Window window = open_window(kFlavors[i], sizeof(int));
    for (int rank = 0; rank < world_size; ++rank)
      add_under_lock(window.win, rank, window.start[rank]);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQUAL(*(int*)window.base, world_size);
    close_window(&window);
  }
  for (int i = 0; i < kWindows && world_rank == 0; ++i) MPI_Win_free(&own[i]);
}

/* Updates keep their order, though some name one region, some two, and some an unlisted one. */
static void many_regions(int flavor) {
  enum { kRegions = 300 };
  static const int kFactors[] = {2, 2}, kTerm = 5;
  Window window = open_window(flavor, kRegions * sizeof(int));
  int* ints = window.base;
  MPI_Win_detach(window.win, ints);
  for (int i = 0; i < kRegions; ++i) MPI_Win_attach(window.win, &ints[i], sizeof(int));
  MPI_Win_fence(0, window.win);
  const int next = next_rank();
  for (int i = 0; i < kRegions; i += 2) {
    const MPI_Aint place = window.start[next] + i * sizeof(int);
    MPI_Accumulate(&kTerm, 1, MPI_INT, next, place, 1, MPI_INT, MPI_SUM, window.win);
    MPI_Accumulate(kFactors, 2, MPI_INT, next, place, 2, MPI_INT, MPI_PROD, window.win);
    MPI_Accumulate(&kTerm, 1, MPI_INT, next, place, 1, MPI_INT, MPI_SUM, window.win);
  }
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window.win);
  for (int i = 0; i < kRegions; ++i) CHECK_EQUAL(ints[i], i % 2 == 0 ? 15 : 0);
  close_window(&window);
}

int main(void) {
  start_test();
  for (int i = 0; i < LENGTH(kFlavors); ++i) {
    updates(kFlavors[i]);
    long_get_after_short_puts(kFlavors[i]);
  }
  many_windows();
  many_regions(MPI_WIN_FLAVOR_DYNAMIC);
  many_regions(MPI_WIN_FLAVOR_DYNAMIC + kAllocMem);
  return finish_test();
}
