/* Waiting, testing, probing, cancelling and freeing. ranks: 2 1 3 */
#include "../check.h"

enum { kLong = 50000 };

static int next, previous;
static int values[4];
static MPI_Request requests[4];
static MPI_Status statuses[4];

static void post_receives(void) {
  requests[0] = MPI_REQUEST_NULL;
  for (int i = 1; i < 4; ++i) {
    values[i] = 0;
    MPI_Irecv(&values[i], 1, MPI_INT, previous, i, MPI_COMM_WORLD, &requests[i]);
  }
}

/* No rank sends until all have made their checks so far. */
static void send_tag(int tag) {
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Send(&tag, 1, MPI_INT, next, tag, MPI_COMM_WORLD);
}

static void any(void) {
  int index, flag;
  post_receives();
  MPI_Testany(4, requests, &index, &flag, statuses);
  CHECK(!flag && index == MPI_UNDEFINED);
  send_tag(2);
  MPI_Waitany(4, requests, &index, statuses);
  CHECK(index == 2 && values[2] == 2 && statuses[0].MPI_TAG == 2 &&
        requests[2] == MPI_REQUEST_NULL);
  send_tag(3);
  while (!flag) MPI_Testany(4, requests, &index, &flag, statuses);
  CHECK(index == 3 && values[3] == 3);
  send_tag(1);
  for (flag = 0; !flag;) MPI_Test(&requests[1], &flag, statuses);
  CHECK(values[1] == 1 && requests[1] == MPI_REQUEST_NULL);
  MPI_Waitany(4, requests, &index, statuses);
  CHECK(index == MPI_UNDEFINED && statuses[0].MPI_SOURCE == MPI_ANY_SOURCE);
  MPI_Testany(0, NULL, &index, &flag, MPI_STATUS_IGNORE);
  CHECK(flag && index == MPI_UNDEFINED);
}

static void some_and_all(void) {
  int count, indices[4], flag;
  post_receives();
  MPI_Testsome(4, requests, &count, indices, statuses);
  CHECK_EQUAL(count, 0);
  send_tag(3);
  MPI_Waitsome(4, requests, &count, indices, statuses);
  CHECK(count == 1 && indices[0] == 3 && statuses[0].MPI_TAG == 3);
  send_tag(1);
  for (flag = 0; !flag;) MPI_Request_get_status(requests[1], &flag, statuses);
  CHECK(statuses[0].MPI_TAG == 1 && values[1] == 1);
#if MPI_VERSION >= 5
  MPI_Request_get_status_any(4, requests, &indices[0], &flag, statuses);
  CHECK(flag && indices[0] == 1);
  MPI_Request_get_status_some(4, requests, &count, indices, statuses);
  CHECK(count == 1 && indices[0] == 1);
  MPI_Request_get_status_all(4, requests, &flag, statuses);
  CHECK(!flag);
#endif
  MPI_Testall(4, requests, &flag, statuses);
  CHECK(!flag && requests[1] != MPI_REQUEST_NULL);
  send_tag(2);
  while (!flag) MPI_Testall(4, requests, &flag, statuses);
  CHECK(statuses[0].MPI_TAG == MPI_ANY_TAG && statuses[1].MPI_TAG == 1 && statuses[2].MPI_TAG == 2);
  MPI_Waitsome(4, requests, &count, indices, statuses);
  CHECK_EQUAL(count, MPI_UNDEFINED);
}

static void truncation_among_many(void) {
  const int pair[] = {5, 6};
  post_receives();
  send_tag(1);
  MPI_Send(pair, 2, MPI_INT, next, 2, MPI_COMM_WORLD);
  send_tag(3);
  CHECK_CLASS(MPI_Waitall(4, requests, statuses), MPI_ERR_IN_STATUS);
  CHECK_CLASS(statuses[1].MPI_ERROR, MPI_SUCCESS);
  CHECK_CLASS(statuses[2].MPI_ERROR, MPI_ERR_TRUNCATE);
  CHECK(values[2] == 5 && values[3] == 3 && requests[2] == MPI_REQUEST_NULL);
}

static void matched_probes(void) {
  static int out[kLong], in[kLong];
  MPI_Message first, second;
  int flag, count;
  MPI_Iprobe(MPI_ANY_SOURCE, 8, MPI_COMM_WORLD, &flag, statuses);
  CHECK(!flag);
  MPI_Barrier(MPI_COMM_WORLD);
  fill_pattern(out, sizeof out, 8);
  MPI_Isend(out, kLong, MPI_INT, next, 8, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(out, 3, MPI_INT, next, 8, MPI_COMM_WORLD, &requests[1]);
  while (!flag) MPI_Iprobe(MPI_ANY_SOURCE, 8, MPI_COMM_WORLD, &flag, statuses);
  MPI_Mprobe(previous, 8, MPI_COMM_WORLD, &first, statuses);
  MPI_Get_count(statuses, MPI_INT, &count);
  CHECK_EQUAL(count, kLong);
  for (flag = 0; !flag;) MPI_Improbe(previous, 8, MPI_COMM_WORLD, &flag, &second, statuses);
  MPI_Get_count(statuses, MPI_DOUBLE, &count);
  CHECK_EQUAL(count, MPI_UNDEFINED);
  MPI_Iprobe(previous, 8, MPI_COMM_WORLD, &flag, statuses);
  CHECK(!flag);
  MPI_Mrecv(values, 4, MPI_INT, &second, statuses);
  CHECK(has_pattern(values, 3 * sizeof(int), 8) && second == MPI_MESSAGE_NULL);
  MPI_Imrecv(in, kLong, MPI_INT, &first, &requests[2]);
  MPI_Waitall(3, requests, statuses);
  CHECK(has_pattern(in, sizeof in, 8) && first == MPI_MESSAGE_NULL);
}

static int cancel_and_wait(MPI_Request* request) {
  int cancelled = -1;
  MPI_Cancel(request);
  MPI_Wait(request, statuses);
  MPI_Test_cancelled(statuses, &cancelled);
  return cancelled;
}

static void cancelling(void) {
  int flag = 0;
  MPI_Irecv(values, 1, MPI_INT, MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, requests);
  CHECK(cancel_and_wait(requests));
  MPI_Recv_init(values, 1, MPI_INT, previous, 9, MPI_COMM_WORLD, requests);
  MPI_Start(requests);
  CHECK(cancel_and_wait(requests));
  MPI_Start(requests);
  send_tag(9);
  while (!flag) MPI_Request_get_status(requests[0], &flag, statuses);
  CHECK(!cancel_and_wait(requests) && values[0] == 9);
  MPI_Request_free(requests);

  MPI_Issend(values, 1, MPI_INT, next, 10, MPI_COMM_WORLD, requests);
  CHECK(cancel_and_wait(requests));
  MPI_Isendrecv(values, 1, MPI_INT, MPI_PROC_NULL, 0, &flag, 1, MPI_INT, previous, 11,
                MPI_COMM_WORLD, requests);
  CHECK(cancel_and_wait(requests));
  MPI_Isendrecv_replace(values, 1, MPI_INT, MPI_PROC_NULL, 0, previous, 11, MPI_COMM_WORLD,
                        requests);
  CHECK(cancel_and_wait(requests));
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Iprobe(previous, 10, MPI_COMM_WORLD, &flag, statuses);
  CHECK(!flag);
}

/* An operation goes on when its request, its datatype and its communicator are freed. */
static void freeing_what_is_in_use(void) {
  static int out[2 * kLong], in[2 * kLong];
  MPI_Comm comm;
  MPI_Datatype even;
  for (int i = 0; i < 2 * kLong; ++i) out[i] = i;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Type_vector(kLong, 1, 2, MPI_INT, &even);
  MPI_Type_commit(&even);
  MPI_Irecv(in, 1, even, previous, 0, comm, &requests[0]);
  MPI_Isend(out, 1, even, next, 0, comm, &requests[1]);
  MPI_Request_free(&requests[1]);
  MPI_Type_free(&even);
  MPI_Comm_free(&comm);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  for (int i = 0; i < 2 * kLong; ++i) CHECK_EQUAL(in[i], i % 2 ? 0 : i);
}

static void setting_statuses(void) {
  const MPI_Count many = (MPI_Count)5 << 32;
  MPI_Count large;
  MPI_Fint words[sizeof(MPI_Status) / sizeof(MPI_Fint)];
  int count, cancelled;
  MPI_Status_set_cancelled(statuses, 1);
  MPI_Status_set_elements_x(statuses, MPI_INT, many);
  MPI_Status_c2f(statuses, words);
  MPI_Status_f2c(words, &statuses[1]);
  MPI_Get_count(&statuses[1], MPI_INT, &count);
  MPI_Get_count_c(&statuses[1], MPI_INT, &large);
  MPI_Test_cancelled(&statuses[1], &cancelled);
  CHECK(count == MPI_UNDEFINED && large == many && cancelled);
}

int main(void) {
  start_test();
  return_errors();
  next = (world_rank + 1) % world_size;
  previous = (world_rank + world_size - 1) % world_size;
  any();
  some_and_all();
  truncation_among_many();
  matched_probes();
  cancelling();
  freeing_what_is_in_use();
  setting_statuses();
  return finish_test();
}
