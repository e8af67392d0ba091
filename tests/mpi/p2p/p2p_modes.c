/* Synchronous, buffered, persistent and combined sends, and MPI_PROC_NULL. ranks: 3 1 2 */
#include "../check.h"

enum { kLong = 100000 };

static int next, previous;
static char out[kLong], in[kLong];

static void synchronous_send_waits_for_its_receive(void) {
  MPI_Request request;
  int flag = 1;
  MPI_Issend(out, 1, MPI_CHAR, next, 0, MPI_COMM_WORLD, &request);
  MPI_Probe(previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  CHECK(!flag);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Recv(in, 1, MPI_CHAR, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);

  MPI_Irecv(in, kLong, MPI_CHAR, previous, 0, MPI_COMM_WORLD, &request);
  fill_pattern(out, kLong, world_rank);
  MPI_Ssend(out, kLong, MPI_CHAR, next, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(has_pattern(in, kLong, previous));
}

static void buffered_sends_need_no_receive(void) {
  int size = 3 * (kLong + MPI_BSEND_OVERHEAD);
  void* buffer = allocate(size);
  void* detached = NULL;
  MPI_Request request;
  CHECK_CLASS(MPI_Bsend(out, kLong, MPI_CHAR, next, 0, MPI_COMM_WORLD), MPI_ERR_BUFFER);
  MPI_Buffer_attach(buffer, size);
  CHECK_CLASS(MPI_Buffer_attach(in, kLong), MPI_ERR_BUFFER);
  fill_pattern(out, kLong, 0);
  CHECK_CLASS(MPI_Bsend(out, kLong, MPI_CHAR, next, 0, MPI_COMM_WORLD), MPI_SUCCESS);
  fill_pattern(out, kLong, 1);
  MPI_Ibsend(out, kLong, MPI_CHAR, next, 0, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Bsend_init(out, kLong, MPI_CHAR, next, 0, MPI_COMM_WORLD, &request);
  fill_pattern(out, kLong, 2);
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
  CHECK_CLASS(MPI_Bsend(buffer, size, MPI_CHAR, next, 0, MPI_COMM_WORLD), MPI_ERR_BUFFER);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < 3; ++i) {
    MPI_Recv(in, kLong, MPI_CHAR, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(has_pattern(in, kLong, i));
  }
  size = 0;
  MPI_Buffer_detach(&detached, &size);
  CHECK(detached == buffer && size == 3 * (kLong + MPI_BSEND_OVERHEAD));
  free(buffer);
#if MPI_VERSION >= 5
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  CHECK_CLASS(MPI_Bsend(out, kLong, MPI_CHAR, next, 0, MPI_COMM_WORLD), MPI_SUCCESS);
  MPI_Recv(in, kLong, MPI_CHAR, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  CHECK_CLASS(MPI_Buffer_flush(), MPI_SUCCESS);
  MPI_Buffer_detach(&detached, &size);
  CHECK(detached == MPI_BUFFER_AUTOMATIC);
#endif
}

typedef int SendInit(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);

static void persistent_requests_run_again(SendInit* send_init, int size) {
  MPI_Request requests[2];
  MPI_Status statuses[2];
  MPI_Recv_init(in, size, MPI_CHAR, previous, 4, MPI_COMM_WORLD, &requests[0]);
  send_init(out, size, MPI_CHAR, next, 4, MPI_COMM_WORLD, &requests[1]);
  for (int round = 0; round < 3; ++round) {
    fill_pattern(out, size, round + world_rank);
    MPI_Start(&requests[0]);
    CHECK_CLASS(MPI_Start(&requests[0]), MPI_ERR_REQUEST);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Startall(1, &requests[1]);
    MPI_Waitall(2, requests, statuses);
    CHECK(has_pattern(in, size, round + previous) && statuses[0].MPI_TAG == 4);
  }
  MPI_Wait(&requests[0], &statuses[0]);
  CHECK(statuses[0].MPI_TAG == MPI_ANY_TAG && requests[0] != MPI_REQUEST_NULL);
  for (int i = 0; i < 2; ++i) MPI_Request_free(&requests[i]);
  CHECK(requests[0] == MPI_REQUEST_NULL);
}

static void exchanges(int size) {
  MPI_Request request;
  MPI_Status status;
  fill_pattern(out, size, world_rank);
  MPI_Sendrecv_replace(out, size, MPI_CHAR, next, 1, previous, 1, MPI_COMM_WORLD, &status);
  CHECK(has_pattern(out, size, previous) && status.MPI_SOURCE == previous);
  MPI_Isendrecv_replace(out, size, MPI_CHAR, previous, 2, next, 2, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, &status);
  CHECK(has_pattern(out, size, world_rank) && status.MPI_SOURCE == next);
  memset(in, 0, size);
  MPI_Isendrecv(out, size, MPI_CHAR, next, 3, in, size, MPI_CHAR, previous, 3, MPI_COMM_WORLD,
                &request);
  MPI_Wait(&request, &status);
  CHECK(has_pattern(in, size, previous) && status.MPI_TAG == 3);
}

static void check_from_nobody(MPI_Status* status) {
  int count = -1;
  MPI_Get_count(status, MPI_CHAR, &count);
  CHECK(status->MPI_SOURCE == MPI_PROC_NULL && status->MPI_TAG == MPI_ANY_TAG && count == 0);
  memset(status, 1, sizeof *status);
}

static void nobody(void) {
  MPI_Request request;
  MPI_Message message;
  MPI_Status status;
  CHECK_CLASS(MPI_Send(out, 1, MPI_CHAR, MPI_PROC_NULL, 0, MPI_COMM_WORLD), MPI_SUCCESS);
  CHECK_CLASS(MPI_Ssend(out, 1, MPI_CHAR, MPI_PROC_NULL, 0, MPI_COMM_WORLD), MPI_SUCCESS);
  CHECK_CLASS(MPI_Bsend(out, 1, MPI_CHAR, MPI_PROC_NULL, 0, MPI_COMM_WORLD), MPI_SUCCESS);
  MPI_Recv(in, 1, MPI_CHAR, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &status);
  check_from_nobody(&status);
  MPI_Irecv(in, 1, MPI_CHAR, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, &status);
  check_from_nobody(&status);
  MPI_Recv_init(in, 1, MPI_CHAR, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
  MPI_Start(&request);
  MPI_Wait(&request, &status);
  MPI_Request_free(&request);
  check_from_nobody(&status);
  MPI_Sendrecv(out, 1, MPI_CHAR, MPI_PROC_NULL, 0, in, 1, MPI_CHAR, MPI_PROC_NULL, 0,
               MPI_COMM_WORLD, &status);
  check_from_nobody(&status);
  MPI_Probe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, &status);
  check_from_nobody(&status);
  MPI_Mprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
  CHECK(message == MPI_MESSAGE_NO_PROC);
  MPI_Mrecv(in, 1, MPI_CHAR, &message, &status);
  CHECK(message == MPI_MESSAGE_NULL);
  check_from_nobody(&status);
}

int main(void) {
  start_test();
  return_errors();
  next = (world_rank + 1) % world_size;
  previous = (world_rank + world_size - 1) % world_size;
  synchronous_send_waits_for_its_receive();
  buffered_sends_need_no_receive();
  for (int size = 10; size <= kLong; size *= 100) {
    persistent_requests_run_again(MPI_Send_init, size);
    persistent_requests_run_again(MPI_Ssend_init, size);
    persistent_requests_run_again(MPI_Rsend_init, size);
    exchanges(size);
  }
  nobody();
  return finish_test();
}
