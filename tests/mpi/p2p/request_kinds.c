/* Generalized and partitioned requests, and the buffers of buffered sends. ranks: 2 1 3 */
#include "../check.h"

static int left, right;

struct Operation {
  int queries, frees, cancels, was_complete, query_code;
};

static int query(void* state, MPI_Status* status) {
  struct Operation* operation = state;
  ++operation->queries;
  status->MPI_SOURCE = MPI_PROC_NULL;
  status->MPI_TAG = 7;
  MPI_Status_set_elements(status, MPI_INT, 3);
  return operation->query_code;
}

static int release(void* state) {
  ++((struct Operation*)state)->frees;
  return MPI_SUCCESS;
}

static int cancel(void* state, int complete) {
  ++((struct Operation*)state)->cancels;
  ((struct Operation*)state)->was_complete = complete;
  return MPI_SUCCESS;
}

static void generalized(void) {
  struct Operation operation = {0};
  MPI_Request request, copy;
  MPI_Status status;
  int flag = 1, count = 0;
  MPI_Grequest_start(query, release, cancel, &operation, &request);
  MPI_Test(&request, &flag, &status);
  MPI_Cancel(&request);
  CHECK(!flag && operation.cancels == 1 && !operation.was_complete);
  MPI_Grequest_complete(request);
  CHECK_CLASS(MPI_Grequest_complete(request), MPI_ERR_REQUEST);
  MPI_Cancel(&request);
  MPI_Request_get_status(request, &flag, &status);
  CHECK(flag && operation.was_complete && operation.queries == 1 && operation.frees == 0);
  MPI_Wait(&request, &status);
  MPI_Get_count(&status, MPI_INT, &count);
  CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == 7 && count == 3);
  CHECK(operation.queries == 2 && operation.frees == 1 && request == MPI_REQUEST_NULL);

  MPI_Grequest_start(query, release, cancel, &operation, &request);
  copy = request;
  MPI_Request_free(&request);
  CHECK_EQUAL(operation.frees, 1);
  MPI_Grequest_complete(copy);
  CHECK(operation.queries == 2 && operation.frees == 2);

  operation.query_code = MPI_ERR_IO;
  MPI_Grequest_start(query, release, cancel, &operation, &request);
  MPI_Grequest_complete(request);
  CHECK_CLASS(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS);
  CHECK(status.MPI_ERROR == MPI_ERR_IO && operation.frees == 3);
}

/* The receiver's elements are `run` ints and a gap, so a sender's partition may end inside one. */
static void partitioned(int total, int sent_parts, int received_parts, int run) {
  int* out = allocate(total * sizeof(int));
  int* in = allocate(2 * total * sizeof(int));
  MPI_Datatype ints, element;
  MPI_Request requests[2];
  MPI_Status statuses[2];
  MPI_Type_contiguous(run, MPI_INT, &ints);
  MPI_Type_create_resized(ints, 0, (run + (run > 1)) * sizeof(int), &element);
  MPI_Type_commit(&element);
  MPI_Psend_init(out, sent_parts, total / sent_parts, MPI_INT, right, 4, MPI_COMM_WORLD,
                 MPI_INFO_NULL, &requests[0]);
  MPI_Precv_init(in, received_parts, total / received_parts / run, element, left, 4, MPI_COMM_WORLD,
                 MPI_INFO_NULL, &requests[1]);
  MPI_Type_free(&ints);
  MPI_Type_free(&element);
  for (int round = 0; round < 2; ++round) {
    int flag = 1, count = 0;
    for (int i = 0; i < total; ++i) out[i] = i + round + world_rank;
    MPI_Startall(2, requests);
    MPI_Pready_range(1, sent_parts - 1, requests[0]);
    for (flag = 0; !flag;) MPI_Parrived(requests[1], received_parts - 1, &flag);
    CHECK_EQUAL(in[total - 1 + (run > 1 ? (total - 1) / run : 0)], total - 1 + round + left);
    MPI_Parrived(requests[1], 0, &flag);
    CHECK(!flag);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Pready_list(1, (int[]){0}, requests[0]);
    MPI_Waitall(2, requests, statuses);
    MPI_Get_count(&statuses[1], MPI_INT, &count);
    CHECK(statuses[1].MPI_SOURCE == left && statuses[1].MPI_TAG == 4 && count == total);
    for (int i = 0; i < total; ++i) CHECK_EQUAL(in[i + (run > 1 ? i / run : 0)], i + round + left);
  }
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
  free(out);
  free(in);
}

static void partitioned_mistakes(void) {
  MPI_Comm world = MPI_COMM_WORLD;
  int out[2] = {1, 2}, in[2] = {0, 0}, flag = 0;
  MPI_Request send, receive;
  CHECK_CLASS(MPI_Precv_init(in, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, world, MPI_INFO_NULL, &receive),
              MPI_ERR_RANK);
  /* A pair that is never started still takes its place in the order of matching. */
  MPI_Precv_init(in, 1, 1, MPI_INT, left, 0, world, MPI_INFO_NULL, &receive);
  MPI_Request_free(&receive);
  MPI_Barrier(world);
  MPI_Psend_init(out, 1, 1, MPI_INT, right, 0, world, MPI_INFO_NULL, &send);
  MPI_Request_free(&send);

  MPI_Psend_init(out, 2, 1, MPI_INT, right, 0, world, MPI_INFO_NULL, &send);
  MPI_Precv_init(in, 1, 1, MPI_INT, left, 0, world, MPI_INFO_NULL, &receive);
  MPI_Parrived(receive, 0, &flag);
  CHECK(flag);
  CHECK_CLASS(MPI_Pready(0, send), MPI_ERR_REQUEST);
  MPI_Start(&send);
  MPI_Start(&receive);
  CHECK_CLASS(MPI_Pready(0, receive), MPI_ERR_REQUEST);
  CHECK_CLASS(MPI_Parrived(send, 0, &flag), MPI_ERR_REQUEST);
  CHECK_CLASS(MPI_Pready(2, send), MPI_ERR_ARG);
  MPI_Pready_range(0, 1, send);
  CHECK_CLASS(MPI_Pready(1, send), MPI_ERR_ARG);
  CHECK_CLASS(MPI_Wait(&receive, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
  CHECK(in[0] == 1 && in[1] == 0);
  MPI_Wait(&send, MPI_STATUS_IGNORE);
  MPI_Request_free(&send);
  MPI_Request_free(&receive);
}

#if MPI_VERSION >= 5
static void buffers(void) {
  enum { kSize = 200000 };
  char* data = allocate(kSize);
  char small[8];
  void* address = NULL;
  int size = -1, flag = 1;
  MPI_Comm comm;
  MPI_Request flushed;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Buffer_attach(small, sizeof small);
  MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0);
  CHECK_CLASS(MPI_Comm_attach_buffer(comm, small, sizeof small), MPI_ERR_BUFFER);
  CHECK_CLASS(MPI_Bsend(data, kSize, MPI_BYTE, right, 0, MPI_COMM_WORLD), MPI_ERR_BUFFER);
  fill_pattern(data, kSize, world_rank);
  CHECK_CLASS(MPI_Bsend(data, kSize, MPI_BYTE, right, 0, comm), MPI_SUCCESS);
  MPI_Comm_iflush_buffer(comm, &flushed);
  MPI_Test(&flushed, &flag, MPI_STATUS_IGNORE);
  CHECK(!flag);
  MPI_Request given_up;
  MPI_Status status;
  MPI_Comm_iflush_buffer(comm, &given_up);
  MPI_Cancel(&given_up);
  MPI_Wait(&given_up, &status);
  MPI_Test_cancelled(&status, &flag);
  CHECK(flag);
  /* The flush does not wait for this one. */
  MPI_Bsend(data, kSize, MPI_BYTE, right, 1, comm);
  MPI_Barrier(comm);
  MPI_Recv(data, kSize, MPI_BYTE, left, 0, comm, MPI_STATUS_IGNORE);
  CHECK(has_pattern(data, kSize, left));
  MPI_Wait(&flushed, MPI_STATUS_IGNORE);
  MPI_Recv(data, kSize, MPI_BYTE, left, 1, comm, MPI_STATUS_IGNORE);
  MPI_Comm_flush_buffer(comm);
  MPI_Comm_detach_buffer(comm, &address, &size);
  CHECK(address == MPI_BUFFER_AUTOMATIC && size == 0);
  CHECK_CLASS(MPI_Bsend(data, kSize, MPI_BYTE, right, 0, comm), MPI_ERR_BUFFER);
  MPI_Buffer_iflush(&flushed);
  MPI_Wait(&flushed, MPI_STATUS_IGNORE);
  MPI_Buffer_detach(&address, &size);
  CHECK(address == small && size == sizeof small);
  MPI_Comm_free(&comm);
  free(data);
}

static void status_fields(void) {
  MPI_Status status;
  int source = 0, tag = 0, error = 0;
  memset(&status, 0xff, sizeof status);
  CHECK_CLASS(MPI_Status_set_elements(&status, MPI_INT, 2), MPI_SUCCESS);
  MPI_Status_set_source(&status, 3);
  MPI_Status_set_tag(&status, 4);
  MPI_Status_set_error(&status, 5);
  CHECK(status.MPI_SOURCE == 3 && status.MPI_TAG == 4 && status.MPI_ERROR == 5);
  MPI_Status_get_source(&status, &source);
  MPI_Status_get_tag(&status, &tag);
  MPI_Status_get_error(&status, &error);
  CHECK(source == 3 && tag == 4 && error == 5);
  CHECK_CLASS(MPI_Status_get_tag(MPI_STATUS_IGNORE, &tag), MPI_ERR_ARG);
}
#endif

int main(void) {
  start_test();
  return_errors();
  left = (world_rank + world_size - 1) % world_size;
  right = (world_rank + 1) % world_size;
  generalized();
  partitioned(60, 4, 6, 1);
  partitioned(60, 5, 2, 3);
  partitioned(60, 4, 5, 2);
  partitioned(24000, 3, 2, 1);
  partitioned_mistakes();
  CHECK_CLASS(MPI_Send(NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, MPI_COMM_SELF), MPI_SUCCESS);
#if MPI_VERSION >= 5
  buffers();
  status_fields();
#endif
  return finish_test();
}
