/* Messages on both sides of every protocol's threshold, expected and unexpected. ranks: 2 3 1 */
#include "../check.h"

enum { kLargest = (3 << 20) + 5, kGuard = 0xA5 };

static unsigned char *out, *in;
static int next, previous;

static void check_arrival(const MPI_Status* status, int size, int tag) {
  int count = -1;
  MPI_Get_count(status, MPI_BYTE, &count);
  CHECK_EQUAL(count, size);
  CHECK_EQUAL(status->MPI_SOURCE, previous);
  CHECK_EQUAL(status->MPI_TAG, tag);
  CHECK(has_pattern(in + 1, size, previous + tag));
  CHECK_EQUAL(in[0], kGuard);
  CHECK_EQUAL(in[1 + size], kGuard);
}

static void prepare(int size, int tag) {
  fill_pattern(out, size, world_rank + tag);
  memset(in, kGuard, size + 2);
}

static void receive_posted_first(int size) {
  MPI_Request request;
  MPI_Status status;
  prepare(size, 1);
  MPI_Irecv(in + 1, size + 1, MPI_BYTE, previous, 1, MPI_COMM_WORLD, &request);
  MPI_Barrier(MPI_COMM_WORLD);
  (size % 2 ? MPI_Send : MPI_Rsend)(out, size, MPI_BYTE, next, 1, MPI_COMM_WORLD);
  memset(out, 0, size);
  MPI_Wait(&request, &status);
  check_arrival(&status, size, 1);
}

static void message_arrives_first(int size) {
  MPI_Request request;
  MPI_Status status;
  prepare(size, 2);
  (size % 2 ? MPI_Isend : MPI_Issend)(out, size, MPI_BYTE, next, 2, MPI_COMM_WORLD, &request);
  MPI_Probe(previous, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Recv(in + 1, size, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  check_arrival(&status, size, 2);
}

static void message_is_too_long(int size) {
  const int room = size / 2;
  MPI_Status status;
  prepare(size, 3);
  CHECK_CLASS(MPI_Sendrecv(out, size, MPI_BYTE, next, 3, in + 1, room, MPI_BYTE, previous, 3,
                           MPI_COMM_WORLD, &status),
              MPI_ERR_TRUNCATE);
  check_arrival(&status, room, 3);
  CHECK(memcmp(in + 1 + room, in + 2 + room, size - room) == 0); /* All are still the guard. */
}

static void try_size(int size) {
  receive_posted_first(size);
  message_arrives_first(size);
  if (size % 2 == 1 && size < 1 << 20) message_is_too_long(size);
}

int main(void) {
  start_test();
  return_errors();
  next = (world_rank + 1) % world_size;
  previous = (world_rank + world_size - 1) % world_size;
  out = allocate(kLargest);
  in = allocate(kLargest + 2);
  for (int size = 0; size <= 72; ++size) try_size(size);
  for (int power = 128; power <= 256 << 10; power *= 2) {
    for (int size = power - 1; size <= power + 1; ++size) try_size(size);
  }
  try_size(1 << 20);
  try_size(kLargest);
  free(out);
  free(in);
  return finish_test();
}
