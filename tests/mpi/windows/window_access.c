/* Puts, gets and accumulates in each flavour of window. ranks: 3 1 */
#include "../window.h"

enum { kLargest = 150000, kInts = kLargest / sizeof(int) };

static void sizes(const Window* window) {
  static const int kSizes[] = {0, 1, 8, 4096, 4097, 20000, kLargest - 3};
  const int next = next_rank();
  char* data = allocate(kLargest);
  for (int i = 0; i < LENGTH(kSizes); ++i) {
    const int size = kSizes[i];
    fill_pattern(data, size, world_rank + i);
    MPI_Win_fence(0, window->win);
    MPI_Put(data, size, MPI_BYTE, next, window->start[next] + 3, size, MPI_BYTE, window->win);
    MPI_Win_fence(0, window->win);
    CHECK(has_pattern((char*)window->base + 3, size, previous_rank() + i));
    memset(data, 0, size + 1);
    MPI_Get(data, size, MPI_BYTE, next, window->start[next] + 3, size, MPI_BYTE, window->win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window->win);
    CHECK(has_pattern(data, size, world_rank + i));
    CHECK_EQUAL(data[size], 0);
  }
  free(data);
}

/* Blocks of several lengths, in falling order. */
static MPI_Datatype ragged_type(int* ints) {
  enum { kBlocks = 900 };
  int lengths[kBlocks], places[kBlocks];
  *ints = 0;
  for (int i = 0; i < kBlocks; ++i) {
    lengths[i] = 1 + i * i % 7;
    places[i] = (kBlocks - 1 - i) * 8;
    *ints += lengths[i];
  }
  MPI_Datatype type;
  MPI_Type_indexed(kBlocks, lengths, places, MPI_INT, &type);
  MPI_Type_commit(&type);
  return type;
}

static MPI_Datatype spaced_type(int ints) {
  MPI_Datatype type;
  MPI_Type_vector(ints, 1, 2, MPI_INT, &type);
  MPI_Type_commit(&type);
  return type;
}

/* A message to oneself, with the same datatypes, shows what the window should hold. */
static void datatypes(const Window* window, MPI_Datatype target, int count, int ints) {
  const int next = next_rank();
  const MPI_Aint start = window->start[next];
  int* sent = allocate(2 * ints * sizeof(int));
  int* fetched = allocate(2 * ints * sizeof(int));
  int* model = allocate(kLargest);
  for (int i = 0; i < 2 * ints; ++i) sent[i] = i + 1;
  MPI_Datatype origin = spaced_type(ints);
  MPI_Sendrecv(sent, 1, origin, 0, 0, model, count, target, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  memset(window->base, 0, kLargest);

  MPI_Win_fence(0, window->win);
  MPI_Put(sent, 1, origin, next, start, count, target, window->win);
  MPI_Win_fence(0, window->win);
  CHECK(memcmp(window->base, model, kLargest) == 0);
  MPI_Win_fence(0, window->win);
  MPI_Accumulate(sent, 1, origin, next, start, count, target, MPI_SUM, window->win);
  MPI_Get_accumulate(sent, 1, origin, fetched, 1, origin, next, start, count, target, MPI_SUM,
                     window->win);
  MPI_Win_fence(0, window->win);
  for (int i = 0; i < 2 * ints; ++i) CHECK_EQUAL(fetched[i], i % 2 == 0 ? 2 * sent[i] : 0);
  MPI_Get(fetched, 1, origin, next, start, count, target, window->win);
  MPI_Type_free(&origin);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window->win);
  for (int i = 0; i < 2 * ints; ++i) CHECK_EQUAL(fetched[i], i % 2 == 0 ? 3 * sent[i] : 0);
  for (int i = 0; i < kInts; ++i) model[i] *= 3;
  CHECK(memcmp(window->base, model, kLargest) == 0);
  free(sent);
  free(fetched);
  free(model);
}

/* These have a gap inside, and more of them than one message holds. */
static void pairs(const Window* window) {
  enum { kPairs = 3000 };
  typedef struct {
    short value;
    int rank;
  } Pair;
  Pair* own = allocate(kPairs * sizeof(Pair));
  for (int i = 0; i < kPairs; ++i)
    own[i] = (Pair){i % world_size == world_rank ? 9 : 1, world_rank};
  memset(window->base, 0, kLargest);
  MPI_Win_fence(0, window->win);
  MPI_Accumulate(own, kPairs, MPI_SHORT_INT, 0, window->start[0], kPairs, MPI_SHORT_INT, MPI_MAXLOC,
                 window->win);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window->win);
  const Pair* best = window->base;
  for (int i = 0; i < kPairs && world_rank == 0; ++i) {
    CHECK(best[i].value == 9 && best[i].rank == i % world_size);
  }
  free(own);
}

static void atomics(const Window* window) {
  enum { kRounds = 20, kBurst = 200 };
  const MPI_Aint counter = window->start[0], swapped = counter + sizeof(long);
  const long one = 1;
  long tickets = 0, found = 0;
  memset(window->base, 0, kLargest);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock_all(0, window->win);
  long* burst = allocate(kBurst * sizeof(long));
  for (int i = 0; i < kBurst; ++i) {
    MPI_Fetch_and_op(&one, &burst[i], MPI_LONG, 0, counter, MPI_SUM, window->win);
  }
  MPI_Win_flush_local(0, window->win);
  for (int i = 0; i < kBurst; ++i) tickets += burst[i];
  for (int i = 1; i < kBurst; ++i) CHECK(burst[i] > burst[i - 1]);
  free(burst);
  for (int won = 0; won < kRounds;) {
    const long expected = found, desired = found + 1;
    MPI_Compare_and_swap(&desired, &expected, &found, MPI_LONG, 0, swapped, window->win);
    MPI_Win_flush(0, window->win);
    won += found == expected;
  }
  MPI_Allreduce(MPI_IN_PLACE, &tickets, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  CHECK_EQUAL(tickets, kBurst * world_size * (kBurst * world_size - 1) / 2);
  MPI_Get_accumulate(NULL, -1, MPI_DATATYPE_NULL, &found, 1, MPI_LONG, 0, swapped, 1, MPI_LONG,
                     MPI_NO_OP, window->win);
  MPI_Win_unlock_all(window->win);
  CHECK_EQUAL(found, kRounds * world_size);
  MPI_Barrier(MPI_COMM_WORLD);
}

/* Each rank updates one element and fetches many, so no two updates may see the same value. */
static void short_update_of_a_long_fetch(const Window* window) {
  enum { kRounds = 10, kFetched = 3000 };
  const int one = 1, updates = kRounds * world_size;
  int* fetched = allocate(kFetched * sizeof(int));
  int* seen = allocate(updates * sizeof(int));
  for (int i = 0; i < kFetched; ++i) ((int*)window->base)[i] = i;
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock_all(0, window->win);
  for (int round = 0; round < kRounds; ++round) {
    memset(fetched, -1, kFetched * sizeof(int));
    MPI_Get_accumulate(&one, 1, MPI_INT, fetched, kFetched, MPI_INT, 0, window->start[0], kFetched,
                       MPI_INT, MPI_SUM, window->win);
    MPI_Win_flush(0, window->win);
    for (int i = 1; i < kFetched; ++i) CHECK_EQUAL(fetched[i], i);
    CHECK(fetched[0] >= 0 && fetched[0] < updates);
    ++seen[fetched[0]];
  }
  MPI_Win_unlock_all(window->win);
  MPI_Allreduce(MPI_IN_PLACE, seen, updates, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  for (int i = 0; i < updates; ++i) CHECK_EQUAL(seen[i], 1);
  free(seen);
  free(fetched);
}

static void requests(const Window* window) {
  const int next = next_rank();
  const MPI_Aint start = window->start[next];
  int value = 5, former = 0, last = 0;
  MPI_Request request[2];
  MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window->win);
  MPI_Rput(&value, 1, MPI_INT, next, start, 1, MPI_INT, window->win, request);
  MPI_Wait(request, MPI_STATUS_IGNORE);
  value = 3;
  MPI_Win_flush_all(window->win);
  MPI_Raccumulate(&value, 1, MPI_INT, next, start, 1, MPI_INT, MPI_PROD, window->win, request);
  MPI_Rget_accumulate(&value, 1, MPI_INT, &former, 1, MPI_INT, next, start, 1, MPI_INT, MPI_REPLACE,
                      window->win, &request[1]);
  MPI_Waitall(2, request, MPI_STATUSES_IGNORE);
  CHECK_EQUAL(former, 15);
  MPI_Win_flush(next, window->win);
  MPI_Rget(&last, 1, MPI_INT, next, start, 1, MPI_INT, window->win, request);
  for (int done = 0; !done;) MPI_Test(request, &done, MPI_STATUS_IGNORE);
  CHECK_EQUAL(last, 3);
  MPI_Rget_c(&last, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window->win, request);
  CHECK(request[0] != MPI_REQUEST_NULL);
  MPI_Wait(request, MPI_STATUS_IGNORE);
  MPI_Win_unlock(next, window->win);
}

int main(void) {
  start_test();
  int ragged_ints = 0;
  MPI_Datatype ragged = ragged_type(&ragged_ints);
  MPI_Datatype spaced = spaced_type(1500);
  for (int i = 0; i < LENGTH(kFlavors); ++i) {
    Window window = open_window(kFlavors[i], kLargest);
    sizes(&window);
    datatypes(&window, MPI_INT, 5000, 5000);
    datatypes(&window, ragged, 2, 2 * ragged_ints);
    datatypes(&window, spaced, 3, 4500);
    pairs(&window);
    atomics(&window);
    short_update_of_a_long_fetch(&window);
    requests(&window);
    close_window(&window);
  }
  MPI_Type_free(&ragged);
  MPI_Type_free(&spaced);
  return finish_test();
}
