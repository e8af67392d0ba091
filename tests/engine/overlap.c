/* Nonblocking operations, and a program that computes or waits at once. To see them go on, it looks
 * at their buffers, which no real program may. Usage: overlap away|at-once */
#include <fenv.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "../mpi/check.h"

enum { kCount = 100000, kRounds = 200 };

static double out[kCount], in[kCount], expected[kCount];
static pthread_t main_thread;
static atomic_int timers_set;

int timerfd_settime(int fd, int flags, const struct itimerspec* value, struct itimerspec* old) {
  ++timers_set;
  return (int)syscall(SYS_timerfd_settime, fd, flags, value, old);
}

static void stay_away_until_done(MPI_Request* requests, int count) {
  while (memcmp((const char*)in, (const char*)expected, sizeof in) != 0) usleep(1000);
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  memset(in, 0, sizeof in);
}

static void start_shift(MPI_Request* two) {
  MPI_Irecv(in, kCount, MPI_DOUBLE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &two[0]);
  MPI_Isend(out, kCount, MPI_DOUBLE, (world_rank + 1) % world_size, 0, MPI_COMM_WORLD, &two[1]);
}

/* The mode is that of the call, and not the one in which the service thread was started. */
static void reduce_while_away(int rounding) {
  MPI_Request request;
  fesetround(rounding);
  MPI_Iallreduce(out, expected, kCount, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Iallreduce(out, in, kCount, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
  fesetround(FE_TONEAREST);
  stay_away_until_done(&request, 1);
}

static void add_on_main_thread(void* from, void* to, int* count, MPI_Datatype* type) {
  (void)type;
  CHECK(pthread_equal(pthread_self(), main_thread));
  for (int i = 0; i < *count; ++i) ((double*)to)[i] += ((double*)from)[i];
}

static void go_away(void) {
  MPI_Request requests[2];
  MPI_Op op;
  memcpy(expected, out, sizeof out);
  start_shift(requests);
  stay_away_until_done(requests, 2);

  /* A receive alone is work too. */
  if (world_rank == 0) MPI_Irecv(in, kCount, MPI_DOUBLE, 1, 1, MPI_COMM_WORLD, requests);
  MPI_Barrier(MPI_COMM_WORLD);
  if (world_rank == 0) stay_away_until_done(requests, 1);
  if (world_rank == 1) usleep(10000), MPI_Send(out, kCount, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD);

  /* This one is left to the program, while the service thread is at work on the others. */
  static double own[kCount];
  MPI_Op_create(add_on_main_thread, 1, &op);
  MPI_Iallreduce(out, own, kCount, MPI_DOUBLE, op, MPI_COMM_WORLD, requests);
  usleep(250000);
  reduce_while_away(FE_UPWARD);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  MPI_Op_free(&op);
  reduce_while_away(FE_DOWNWARD);
}

static void wait_at_once(void) {
  MPI_Request requests[2];
  MPI_Allreduce(out, in, kCount, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  timers_set = 0;
  for (int i = 0; i < kRounds; ++i) {
    start_shift(requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Iallreduce(out, in, i % 2 ? 1 : kCount, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
  }
  CHECK(timers_set < 10);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  main_thread = pthread_self();
  start_test();
  for (int i = 0; i < kCount; ++i) out[i] = 1.0 / (i + 3);
  strcmp(argv[1], "away") == 0 ? go_away() : wait_at_once();
  return finish_test();
}
