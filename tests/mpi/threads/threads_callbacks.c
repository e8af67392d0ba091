/* Every kind of callback may wait for another thread's calls. ranks: 2 1 3 */
#include <stdatomic.h>
#include <time.h>

#include "threaded.h"

static pthread_t main_thread;
static int callbacks;

/* The receive starts before its send is made, so it needs the library to run a task. */
static void* pass_a_partition(void* unused) {
  int out = 5, in = 0;
  MPI_Request pair[2];
  MPI_Precv_init(&in, 1, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &pair[0]);
  MPI_Start(&pair[0]);
  MPI_Psend_init(&out, 1, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &pair[1]);
  MPI_Start(&pair[1]);
  MPI_Pready(0, pair[1]);
  MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
  CHECK_EQUAL(in, 5);
  for (int i = 0; i < 2; ++i) MPI_Request_free(&pair[i]);
  return unused;
}

static int wait_for_a_helper(void) {
  pthread_t helper;
  CHECK(pthread_equal(pthread_self(), main_thread));
  CHECK_EQUAL(pthread_create(&helper, NULL, pass_a_partition, NULL), 0);
  pthread_join(helper, NULL);
  ++callbacks;
  return MPI_SUCCESS;
}

static int callbacks_since_asked(void) {
  const int count = callbacks;
  callbacks = 0;
  return count;
}

#define ATTRIBUTE_CALLBACKS(kind, Handle)                                                      \
  static int copy_##kind(Handle owner, int key, void* state, void* in, void* out, int* keep) { \
    (void)owner, (void)key, (void)state;                                                       \
    *(void**)out = in;                                                                         \
    *keep = 1;                                                                                 \
    return wait_for_a_helper();                                                                \
  }                                                                                            \
  static int delete_##kind(Handle owner, int key, void* value, void* state) {                  \
    (void)owner, (void)key, (void)value, (void)state;                                          \
    return wait_for_a_helper();                                                                \
  }
ATTRIBUTE_CALLBACKS(comm, MPI_Comm)
ATTRIBUTE_CALLBACKS(type, MPI_Datatype)
ATTRIBUTE_CALLBACKS(win, MPI_Win)

static void attributes(void) {
  int key;
  MPI_Comm copies[2];
  MPI_Request request;
  MPI_Comm_create_keyval(copy_comm, delete_comm, &key, NULL);
  MPI_Comm_set_attr(comms[0], key, NULL);
  MPI_Comm_set_attr(comms[0], key, &key);
  MPI_Comm_dup(comms[0], &copies[0]);
  MPI_Comm_idup(comms[0], &copies[1], &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int i = 0; i < 2; ++i) MPI_Comm_free(&copies[i]);
  MPI_Comm_delete_attr(comms[0], key);
  CHECK_EQUAL(callbacks_since_asked(), 6);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);

  MPI_Datatype type;
  MPI_Type_create_keyval(copy_type, delete_type, &key, NULL);
  MPI_Type_set_attr(MPI_INT, key, NULL);
  MPI_Type_dup(MPI_INT, &type);
  MPI_Type_free(&type);
  MPI_Type_delete_attr(MPI_INT, key);
  CHECK_EQUAL(callbacks_since_asked(), 3);

  MPI_Win win;
  MPI_Win_create_keyval(copy_win, delete_win, &key, NULL);
  MPI_Win_create(&key, sizeof key, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_set_attr(win, key, NULL);
  MPI_Win_free(&win);
  CHECK_EQUAL(callbacks_since_asked(), 1);
}

/* It asks the datatype for its size, as mpi4py does. */
static void add(void* in, void* inout, int* count, MPI_Datatype* type) {
  int size = 0;
  wait_for_a_helper();
  MPI_Type_size(*type, &size);
  for (int i = 0; i < *count * size / (int)sizeof(int); ++i) ((int*)inout)[i] += ((int*)in)[i];
}

static void reductions(void) {
  enum { kLong = 30000, kEnoughForTheRoundTable = 20 };
  static int ones[kLong], sums[kLong];
  MPI_Op op;
  MPI_Datatype type;
  MPI_Request request;
  for (int i = 0; i < kLong; ++i) ones[i] = 1;
  MPI_Op_create(add, 1, &op);
  MPI_Reduce_local(ones, sums, 1, MPI_INT, op);
  CHECK(sums[0] == 1 && callbacks_since_asked() == 1);
  for (int i = 0; i < kEnoughForTheRoundTable; ++i) {
    MPI_Allreduce(ones, &sums[i], 1, MPI_INT, op, comms[1]);
    CHECK_EQUAL(sums[i], world_size);
  }

  MPI_Allreduce_init(ones, sums, kLong, MPI_INT, op, comms[1], MPI_INFO_NULL, &request);
  MPI_Start(&request);
  /* Long enough for the service thread to take the transfers over. */
  nanosleep(&(struct timespec){0, 250000000}, NULL);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK_EQUAL(sums[kLong - 1], world_size);
  MPI_Request_free(&request);

  MPI_Type_contiguous(2, MPI_INT, &type);
  MPI_Type_commit(&type);
  if (world_rank != 0) MPI_Barrier(MPI_COMM_WORLD);
  MPI_Iallreduce(MPI_IN_PLACE, ones, 1, type, op, comms[1], &request);
  MPI_Type_free(&type);
  MPI_Op_free(&op);
  if (world_rank == 0) MPI_Barrier(MPI_COMM_WORLD);
  for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  CHECK(ones[1] == world_size && ones[2] == 1);
  callbacks_since_asked();
}

static void handle_error(MPI_Comm* comm, int* code, ...) {
  (void)comm, (void)code;
  wait_for_a_helper();
}

static int query(void* state, MPI_Status* status) {
  (void)state, (void)status;
  return wait_for_a_helper();
}

static int release(void* state) { return query(state, NULL); }

static int cancel(void* state, int complete) { return complete ? MPI_ERR_ARG : release(state); }

static void errors_and_requests(void) {
  MPI_Errhandler handler;
  MPI_Request request;
  MPI_Comm_create_errhandler(handle_error, &handler);
  MPI_Comm_set_errhandler(comms[2], handler);
  CHECK_CLASS(MPI_Send(NULL, 0, MPI_INT, 0, -5, comms[2]), MPI_ERR_TAG);
  MPI_Grequest_start(query, release, cancel, NULL, &request);
  MPI_Cancel(&request);
  MPI_Grequest_complete(request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK_EQUAL(callbacks_since_asked(), 4);
}

enum { kValues = 50 };
static atomic_int times_deleted[kThreads][kValues];
static int contested_key;

static int count_deletion(MPI_Comm comm, int key, void* value, void* state) {
  (void)comm, (void)key, (void)state;
  ++*(atomic_int*)value;
  nanosleep(&(struct timespec){0, 50000}, NULL);
  return MPI_SUCCESS;
}

static void replace_an_attribute(int thread) {
  for (int i = 0; i < kValues; ++i) {
    MPI_Comm_set_attr(MPI_COMM_WORLD, contested_key, &times_deleted[thread][i]);
    if (i % 4 == thread) MPI_Comm_delete_attr(MPI_COMM_WORLD, contested_key);
  }
}

static void each_value_is_deleted_once(void) {
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, count_deletion, &contested_key, NULL);
  in_threads(replace_an_attribute);
  MPI_Comm_delete_attr(MPI_COMM_WORLD, contested_key);
  for (int thread = 0; thread < kThreads; ++thread) {
    for (int i = 0; i < kValues; ++i) CHECK_EQUAL(times_deleted[thread][i], 1);
  }
}

int main(void) {
  main_thread = pthread_self();
  start_thread_test();
  attributes();
  reductions();
  errors_and_requests();
  each_value_is_deleted_once();
  finish_test();
  CHECK_EQUAL(callbacks_since_asked(), 1);
  return 0;
}
