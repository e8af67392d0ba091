/* MPI_THREAD_MULTIPLE. ranks: 2 1 3 */
#include <sched.h>
#include <stdatomic.h>
#include <time.h>

#include "threaded.h"

enum { kRounds = 30, kLarge = 100000 };

static void exchange(int thread) {
  char* out = allocate(kLarge);
  char* in = allocate(kLarge);
  for (int round = 0; round < kRounds; ++round) {
    const int size = round % 10 == 0 ? kLarge : round;
    MPI_Request request;
    fill_pattern(out, size, thread + round);
    MPI_Issend(out, size, MPI_BYTE, right, thread, MPI_COMM_WORLD, &request);
    if (round % 2 == 0) MPI_Probe(left, thread, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(in, size, MPI_BYTE, left, thread, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    /* A thread that only tests must not keep the others out. */
    for (int done = 0; thread == 0 && !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(has_pattern(in, size, thread + round));
  }
  free(out);
  free(in);
}

static int times_received[kThreads * kRounds];

/* Each thread takes whichever message comes next, and its tag gives its size. */
static void share_messages(int thread) {
  char text[kThreads * kRounds];
  for (int round = 0; round < kRounds; ++round) {
    const int tag = thread * kRounds + round;
    MPI_Message message;
    MPI_Status status;
    fill_pattern(text, tag, tag);
    MPI_Bsend(text, tag, MPI_BYTE, right, tag, MPI_COMM_WORLD);
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &message, &status);
    MPI_Mrecv(text, status.MPI_TAG, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    CHECK(has_pattern(text, status.MPI_TAG, status.MPI_TAG));
    ++times_received[status.MPI_TAG];
  }
}

static void reduce(int thread) {
  for (int round = 0; round < kRounds; ++round) {
    int value = thread + round;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comms[thread]);
    CHECK_EQUAL(value, (thread + round) * world_size);
  }
}

static void make_mistakes(int thread) {
  for (int round = 0; round < kRounds; ++round) {
    if (thread % 2 == 0) {
      CHECK_CLASS(MPI_Send(NULL, 0, MPI_INT, 0, -5, comms[thread]), MPI_ERR_TAG);
    } else {
      CHECK_CLASS(MPI_Send(NULL, 0, MPI_INT, world_size, 0, comms[thread]), MPI_ERR_RANK);
    }
  }
}

static MPI_Request awaited[2];
static MPI_Datatype every_other;
static MPI_Comm alone;

/* Long enough for the other threads to fall asleep. */
static void nap(void) { nanosleep(&(struct timespec){0, 40000000}, NULL); }

static void wake_sleepers(int thread) {
  int values[3] = {0, 0, 0}, cancelled = 0;
  MPI_Status status;
  if (thread == 0) {
    MPI_Request to_cancel = awaited[0], to_complete = awaited[1];
    MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    nap();
    MPI_Cancel(&to_cancel);
    nap();
    MPI_Grequest_complete(to_complete);
    nap();
    MPI_Send((int[]){7, 8}, 2, MPI_INT, 0, 0, alone);
    return;
  }
  MPI_Send(NULL, 0, MPI_INT, 0, 1, MPI_COMM_SELF);
  if (thread == 1) {
    MPI_Wait(&awaited[0], &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
    MPI_Wait(&awaited[1], MPI_STATUS_IGNORE);
  } else {
    MPI_Recv(values, 1, every_other, 0, 0, alone, MPI_STATUS_IGNORE);
    CHECK(values[0] == 7 && values[1] == 0 && values[2] == 8);
  }
}

static MPI_Datatype pair;

/* Inquiries take no lock, so they run while the table of handles grows. */
static void inquire_while_types_are_made(int thread) {
  enum { kTypes = 5000 };
  static MPI_Datatype made[kTypes];
  /* Relaxed, so that they put no accesses in order for the thread sanitizer. */
  static atomic_int readers, are_made;
  int size = 0;
  if (thread != 0) atomic_fetch_add_explicit(&readers, 1, memory_order_relaxed);
  while (thread != 0 && !atomic_load_explicit(&are_made, memory_order_relaxed)) {
    MPI_Type_size(pair, &size);
    CHECK_EQUAL(size, 2 * (int)sizeof(int));
  }
  while (atomic_load_explicit(&readers, memory_order_relaxed) != kThreads - 1 && thread == 0)
    sched_yield();
  for (int i = 0; thread == 0 && i < kTypes; ++i) {
    MPI_Type_contiguous(i, pair, &made[i]);
    MPI_Type_size(made[i], &size);
    CHECK_EQUAL(size, i * 2 * (int)sizeof(int));
  }
  if (thread == 0) atomic_store_explicit(&are_made, 1, memory_order_relaxed);
  for (int i = 0; thread == 0 && i < kTypes; ++i) MPI_Type_free(&made[i]);
  CHECK_CLASS(MPI_Comm_size(comms[thread], NULL), MPI_ERR_ARG);
}

static int query(void* state, MPI_Status* status) {
  return MPI_Status_set_cancelled(status, state != NULL);
}

static int release(void* state) { return state == NULL ? MPI_SUCCESS : MPI_ERR_ARG; }

static int cancel(void* state, int complete) { return complete ? release(state) : MPI_ERR_ARG; }

int main(void) {
  static char buffer[kThreads * kRounds * (kThreads * kRounds + MPI_BSEND_OVERHEAD)];
  start_thread_test();

  in_threads(exchange);
  MPI_Buffer_attach(buffer, sizeof buffer);
  in_threads(share_messages);
  for (int i = 0; i < LENGTH(times_received); ++i) CHECK_EQUAL(times_received[i], 1);
  in_threads(reduce);
  for (int i = 0; i < kThreads; ++i) MPI_Comm_set_errhandler(comms[i], MPI_ERRORS_RETURN);
  in_threads(make_mistakes);
  MPI_Type_contiguous(2, MPI_INT, &pair);
  in_threads(inquire_while_types_are_made);
  MPI_Type_free(&pair);

  MPI_Comm_dup(MPI_COMM_SELF, &alone);
  MPI_Type_vector(2, 1, 2, MPI_INT, &every_other);
  MPI_Type_commit(&every_other);
  MPI_Irecv(NULL, 0, MPI_INT, 0, 99, MPI_COMM_SELF, &awaited[0]);
  MPI_Grequest_start(query, release, cancel, NULL, &awaited[1]);
  in_threads(wake_sleepers);
  return finish_test();
}
