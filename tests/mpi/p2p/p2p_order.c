/* Messages do not overtake, whatever their sizes and the receives' wildcards. ranks: 3 2 5 */
#include "../check.h"

enum { kMessages = 60, kLong = 20000 };

static int length_of(int number) { return number % 7 == 3 ? kLong : 1 + number % 5; }

/* Everyone sends rank 0 numbered messages, short and long, with three tags. */
static void many_senders(int receive_late) {
  if (world_rank != 0) {
    int* messages = allocate(sizeof(int) * kMessages * kLong);
    MPI_Request requests[kMessages];
    for (int i = 0; i < kMessages; ++i) {
      messages[i * kLong] = i;
      MPI_Isend(&messages[i * kLong], length_of(i), MPI_INT, 0, i % 3, MPI_COMM_WORLD,
                &requests[i]);
    }
    if (receive_late) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Waitall(kMessages, requests, MPI_STATUSES_IGNORE);
    free(messages);
  } else {
    int* message = allocate(sizeof(int) * kLong);
    int* expected = allocate(sizeof(int) * world_size);
    if (receive_late) MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < kMessages * (world_size - 1); ++i) {
      MPI_Status status;
      int count;
      MPI_Recv(message, kLong, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
      MPI_Get_count(&status, MPI_INT, &count);
      CHECK_EQUAL(message[0], expected[status.MPI_SOURCE]++);
      CHECK_EQUAL(status.MPI_TAG, message[0] % 3);
      CHECK_EQUAL(count, length_of(message[0]));
    }
    free(message);
    free(expected);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

/* A message goes to the earliest receive that fits it, and a receive takes the earliest message. */
static void mixed_wildcards(int receive_first) {
  const int sent_tags[] = {7, 5, 5, 7, 5, 9};
  const int sources[] = {1, MPI_ANY_SOURCE, 1, MPI_ANY_SOURCE, MPI_ANY_SOURCE, 1};
  const int tags[] = {5, MPI_ANY_TAG, 9, 7, 5, MPI_ANY_TAG};
  const int expected[] = {1, 0, 5, 3, 2, 4};
  int got[6];
  MPI_Request requests[6];
  for (int step = 0; step < 2; ++step) {
    const int receiving = (step == 0) == receive_first;
    for (int i = 0; i < 6; ++i) {
      if (receiving && world_rank == 0) {
        MPI_Irecv(&got[i], 1, MPI_INT, sources[i], tags[i], MPI_COMM_WORLD, &requests[i]);
      } else if (!receiving && world_rank == 1) {
        got[i] = i;
        MPI_Isend(&got[i], 1, MPI_INT, 0, sent_tags[i], MPI_COMM_WORLD, &requests[i]);
      }
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (world_rank < 2) MPI_Waitall(6, requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < 6 && world_rank == 0; ++i) CHECK_EQUAL(got[i], expected[i]);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void communicators_are_apart(void) {
  MPI_Comm other;
  MPI_Request requests[2];
  int values[] = {10, 20};
  MPI_Comm_dup(MPI_COMM_WORLD, &other);
  if (world_rank == 1) {
    MPI_Isend(&values[0], 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&values[1], 1, MPI_INT, 0, 0, other, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  } else if (world_rank == 0) {
    MPI_Recv(&values[0], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, other, MPI_STATUS_IGNORE);
    MPI_Recv(&values[1], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    CHECK(values[0] == 20 && values[1] == 10);
  }
  MPI_Comm_free(&other);
}

int main(void) {
  start_test();
  for (int variant = 0; variant < 2; ++variant) {
    many_senders(variant);
    mixed_wildcards(variant);
  }
  communicators_are_apart();
  return finish_test();
}
