/* Within a host the start of a large message may be sent unasked, before anyone knows whether a
 * receive can take it. These are the ways in which none can, or only in part. ranks: 2 3 */
#include "../check.h"

enum { kLargest = 200 << 10, kGuard = 0xA5, kFramesOfABusySender = 200 };

static unsigned char *out, *in;
static int next, previous;

static void prepare(int size, int tag) {
  fill_pattern(out, size, world_rank + tag);
  memset(in, kGuard, 2 * (size_t)size);
}

static void send_to_posted(MPI_Request* receive, int size, int tag, int expected_class) {
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Send(out, size, MPI_BYTE, next, tag, MPI_COMM_WORLD);
  CHECK_CLASS(MPI_Wait(receive, MPI_STATUS_IGNORE), expected_class);
}

/* The kernel cannot copy to such a buffer, so the receiver asks for heads from then on. */
static void into_halves(int size) {
  const int half = size / 2;
  MPI_Datatype halves;
  MPI_Request request;
  MPI_Type_vector(2, half, half + 1, MPI_BYTE, &halves);
  MPI_Type_commit(&halves);
  prepare(size, 1);
  MPI_Irecv(in, 1, halves, previous, 1, MPI_COMM_WORLD, &request);
  send_to_posted(&request, size, 1, MPI_SUCCESS);
  CHECK_EQUAL(in[half], kGuard);
  CHECK_EQUAL(in[size + 1], kGuard);
  memmove(in + half, in + half + 1, half);
  CHECK(has_pattern(in, size, previous + 1));
  MPI_Type_free(&halves);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void into_room_for(int room, int size) {
  MPI_Request request;
  prepare(size, 2);
  MPI_Irecv(in, room, MPI_BYTE, previous, 2, MPI_COMM_WORLD, &request);
  send_to_posted(&request, size, 2, room < size ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
  CHECK(has_pattern(in, room, previous + 2));
  CHECK_EQUAL(in[room], kGuard);
  CHECK(memcmp(in + room, in + room + 1, size - room) == 0);
}

static void expected(int size) { into_room_for(size, size); }
static void truncated(int size) { into_room_for(size / 3, size); }
static void truncated_to_nothing(int size) { into_room_for(0, size); }

/* The head of the second message must not land in the receive of the first. */
static void unexpected_after_expected(int size) {
  MPI_Request requests[3];
  prepare(size, 3);
  fill_pattern(out + size, size, world_rank + 4);
  MPI_Irecv(in, size, MPI_BYTE, previous, 3, MPI_COMM_WORLD, &requests[0]);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Isend(out, size, MPI_BYTE, next, 3, MPI_COMM_WORLD, &requests[1]);
  MPI_Isend(out + size, size, MPI_BYTE, next, 4, MPI_COMM_WORLD, &requests[2]);
  MPI_Probe(previous, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Recv(in + size, size, MPI_BYTE, previous, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
  CHECK(has_pattern(in, size, previous + 3));
  CHECK(has_pattern(in + size, size, previous + 4));
}

static void cancelled(int size) {
  MPI_Request request;
  MPI_Status status;
  int flag = 0;
  MPI_Issend(out, size, MPI_BYTE, next, 5, MPI_COMM_WORLD, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  MPI_Test_cancelled(&status, &flag);
  CHECK(flag);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Iprobe(previous, 5, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
  CHECK(!flag);
}

int main(void) {
  void (*const cases[])(int) = {expected, truncated, truncated_to_nothing,
                                unexpected_after_expected, cancelled};
  const int sizes[] = {(16 << 10) + 2, 32 << 10, 50000, 64 << 10, (64 << 10) + 2, kLargest};
  start_test();
  return_errors();
  next = (world_rank + 1) % world_size;
  previous = (world_rank + world_size - 1) % world_size;
  out = allocate(2 * (size_t)kLargest);
  in = allocate(2 * (size_t)kLargest);
  for (int i = 0; i < kFramesOfABusySender; ++i) {
    MPI_Sendrecv(out, 1, MPI_BYTE, next, 0, in, 1, MPI_BYTE, previous, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  }
  for (int s = 0; s < LENGTH(sizes); ++s) {
    for (int c = 0; c < LENGTH(cases); ++c) {
      into_halves(sizes[s]);
      into_halves(sizes[s]);
      cases[c](sizes[s]);
    }
  }
  free(out);
  free(in);
  return finish_test();
}
