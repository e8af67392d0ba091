/* Locks, active targets and shared memory in windows. ranks: 4 1 */
#include "../window.h"

/* An increment that only the lock makes safe. */
static void exclusion(const Window* window) {
  enum { kRounds = 15 };
  int count = 0;
  for (int round = 0; round < kRounds; ++round) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win);
    MPI_Get(&count, 1, MPI_INT, 0, window->start[0], 1, MPI_INT, window->win);
    MPI_Win_flush(0, window->win);
    ++count;
    MPI_Put(&count, 1, MPI_INT, 0, window->start[0], 1, MPI_INT, window->win);
    MPI_Win_unlock(0, window->win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  /* All hold a shared lock at once. */
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Get(&count, 1, MPI_INT, 0, window->start[0], 1, MPI_INT, window->win);
  MPI_Win_unlock(0, window->win);
  CHECK_EQUAL(count, kRounds * world_size);
  MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 0 makes no call until the value is there. */
static void target_that_computes(const Window* window) {
  int* flag = (int*)window->base + 1;
  const int one = 1;
  if (world_rank == world_size - 1) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win);
    MPI_Accumulate(&one, 1, MPI_INT, 0, window->start[0] + sizeof(int), 1, MPI_INT, MPI_SUM,
                   window->win);
    MPI_Win_unlock(0, window->win);
  }
  while (world_rank == 0 && __atomic_load_n(flag, __ATOMIC_RELAXED) == 0) continue;
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK_EQUAL(*flag, world_rank == 0);
}

static void ring(const Window* window) {
  const int next = next_rank();
  MPI_Group targets = group_of_rank(next), origins = group_of_rank(previous_rank());
  int* slot = window->base;
  for (int round = 0; round < 4; ++round) {
    const int assertion = round == 3 ? MPI_MODE_NOCHECK : 0;
    const int value = 10 * world_rank + round;
    int done = 0;
    *slot = -1;
    MPI_Win_post(origins, assertion, window->win);
    MPI_Win_test(window->win, &done);
    if (done) CHECK(world_size > 1 && assertion == 0);
    if (assertion != 0) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_start(targets, assertion, window->win);
    MPI_Put(&value, 1, MPI_INT, next, window->start[next], 1, MPI_INT, window->win);
    MPI_Win_complete(window->win);
    if (round % 2 == 0 && !done) MPI_Win_wait(window->win);
    while (round % 2 != 0 && !done) MPI_Win_test(window->win, &done);
    CHECK_EQUAL(*slot, 10 * previous_rank() + round);
  }
  MPI_Group_free(&targets);
  MPI_Group_free(&origins);
}

/* Rank r has r ints. */
static void shared_memory(MPI_Comm host, const char* apart) {
  int rank, size, unit, *own, *other, *expected = NULL;
  MPI_Aint bytes;
  MPI_Win win;
  MPI_Info hints;
  MPI_Comm_rank(host, &rank);
  MPI_Comm_size(host, &size);
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "alloc_shared_noncontig", apart);
  MPI_Win_allocate_shared(rank * sizeof(int), sizeof(int), hints, host, &own, &win);
  MPI_Info_free(&hints);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
  for (int i = 0; i < rank; ++i) own[i] = rank;
  MPI_Win_sync(win);
  MPI_Barrier(host);
  MPI_Win_sync(win);
  for (int each = 1; each < size; ++each) {
    MPI_Win_shared_query(win, each, &bytes, &unit, &other);
    CHECK(bytes == each * unit && unit == sizeof(int) && other[each - 1] == each);
    if (each > 1) CHECK_EQUAL(other == expected, strcmp(apart, "false") == 0);
    expected = other + each;
  }
  MPI_Win_shared_query(win, 0, &bytes, &unit, &other);
  CHECK(bytes == 0 && (other == NULL) == (strcmp(apart, "true") == 0));
  MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &other);
  CHECK_EQUAL(bytes, size > 1 ? sizeof(int) : 0);
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
}

int main(void) {
  start_test();
  /* All at once, since the commands of all windows arrive by one way. */
  Window windows[LENGTH(kFlavors)];
  for (int i = 0; i < LENGTH(kFlavors); ++i) windows[i] = open_window(kFlavors[i], 64);
  for (int i = 0; i < LENGTH(kFlavors); ++i) {
    exclusion(&windows[i]);
    target_that_computes(&windows[i]);
    ring(&windows[i]);
    close_window(&windows[i]);
  }
  MPI_Comm host;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  shared_memory(host, "false");
  shared_memory(host, "true");
  MPI_Comm_free(&host);
  return finish_test();
}
