/* Each rank works on the window of its right neighbour. A window has two blocks, in memory of the
 * program's own or in memory that the library gives. */
#include <string.h>

#include "workloads.h"

enum { kGetsPerCall = 64 };

enum Memory { kOwn, kGiven };

struct Window {
  MPI_Win handle;
  double* memory;
};

static struct Window open_window(enum Memory kind) {
  const MPI_Aint bytes = (MPI_Aint)(2 * sizeof(double) * count);
  struct Window made;
  if (kind == kOwn) {
    made.memory = new_doubles(2L * count);
    MPI_Win_create(made.memory, bytes, sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &made.handle);
  } else {
    MPI_Win_allocate(bytes, sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &made.memory,
                     &made.handle);
    memset(made.memory, 0, bytes);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  return made;
}

static void in_one_epoch(enum Memory kind, void (*work)(MPI_Win)) {
  MPI_Win window = open_window(kind).handle;
  MPI_Win_lock_all(0, window);
  work(window);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

static void put(double* data, int block, MPI_Win window) {
  produce(data, value_of(rank, 0));
  MPI_Put(data, count, MPI_DOUBLE, right, (MPI_Aint)block * count, count, MPI_DOUBLE, window);
}

static void get(double* room, MPI_Win window) {
  MPI_Get(room, count, MPI_DOUBLE, right, 0, count, MPI_DOUBLE, window);
  MPI_Win_flush(right, window);
}

static void put_then_get(MPI_Win window) {
  double *out = new_doubles(count), *in = new_doubles(count);
  while (again()) {
    put(out, 0, window);
    MPI_Win_flush(right, window);
    get(in, window);
    consume(in, value_of(rank, 0));
  }
}

/* Only rank 1 reads. It first puts what it is to find, if that will be checked. */
static void many_gets(MPI_Win window) {
  double *out = new_doubles(count), *in = new_doubles(count);
  set_operations(kGetsPerCall);
  while (again()) {
    if (rank == 1 && spacing != 0) {
      put(out, 0, window);
      MPI_Win_flush(right, window);
    }
    for (int i = 0; rank == 1 && i < kGetsPerCall; ++i) get(in, window);
    if (rank == 1) consume(in, value_of(rank, 0));
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

/* Each call adds i + 1 to double i, and looks at the last. */
static void accumulate(MPI_Win window) {
  double *terms = new_doubles(count), *sums = new_doubles(count);
  for (int i = 0; i < count; ++i) terms[i] = i + 1;
  while (again()) {
    produce(terms, 1);
    MPI_Accumulate(terms, count, MPI_DOUBLE, right, 0, count, MPI_DOUBLE, MPI_SUM, window);
    MPI_Win_flush(right, window);
    MPI_Fetch_and_op(NULL, sums, MPI_DOUBLE, right, count - 1, MPI_NO_OP, window);
    MPI_Win_flush(right, window);
    expect(sums[0], (double)call * count);
    if (!is_thorough()) continue;
    get(sums, window);
    consume_sum(sums, call, (int)call);
  }
}

static void take_tickets(MPI_Win window) {
  const long step = 1;
  while (again()) {
    long ticket;
    MPI_Fetch_and_op(&step, &ticket, MPI_LONG, right, 0, MPI_SUM, window);
    MPI_Win_flush(right, window);
    expect((double)ticket, (double)(call - 1));
  }
}

static void own_put_get(void) { in_one_epoch(kOwn, put_then_get); }
static void given_put_get(void) { in_one_epoch(kGiven, put_then_get); }
static void given_gets(void) { in_one_epoch(kGiven, many_gets); }
static void own_accumulate(void) { in_one_epoch(kOwn, accumulate); }
static void given_accumulate(void) { in_one_epoch(kGiven, accumulate); }
static void own_counter(void) { in_one_epoch(kOwn, take_tickets); }
static void given_counter(void) { in_one_epoch(kGiven, take_tickets); }

static void locked_puts(void) {
  struct Window window = open_window(kGiven);
  double* out = new_doubles(count);
  while (again()) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, window.handle);
    put(out, 0, window.handle);
    MPI_Win_unlock(right, window.handle);
    if (!is_thorough()) continue;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window.handle);
    consume(window.memory, value_of(left, 0));
    MPI_Win_unlock(rank, window.handle);
  }
  MPI_Win_free(&window.handle);
}

/* The blocks take turns, so that one can be read while the next epoch fills the other. */
static void fenced_puts(void) {
  struct Window window = open_window(kOwn);
  double* out = new_doubles(count);
  MPI_Win_fence(0, window.handle);
  while (again()) {
    const int block = (int)(call % 2);
    put(out, block, window.handle);
    MPI_Win_fence(0, window.handle);
    consume(block_of(window.memory, block), value_of(left, 0));
  }
  MPI_Win_free(&window.handle);
}

const struct Workload kOneSided[] = {
    {"rma.own.put-get", own_put_get},
    {"rma.given.put-get", given_put_get},
    {"rma.given.gets", given_gets},
    {"rma.own.accumulate", own_accumulate},
    {"rma.given.accumulate", given_accumulate},
    {"rma.own.counter", own_counter},
    {"rma.given.counter", given_counter},
    {"rma.given.lock", locked_puts},
    {"rma.own.fence", fenced_puts},
    {NULL, NULL},
};
