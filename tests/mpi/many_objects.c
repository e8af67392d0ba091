/* Many requests and communicators at once; an argument multiplies their number. ranks: 2 */
#include "check.h"

static void many_requests(int count) {
  const int other = 1 - world_rank;
  int* out = allocate(sizeof(int) * count);
  int* in = allocate(sizeof(int) * count);
  MPI_Request* requests = allocate(sizeof(MPI_Request) * count);
  for (int i = 0; i < count; ++i) {
    MPI_Irecv(&in[i], 1, MPI_INT, other, i, MPI_COMM_WORLD, &requests[i]);
  }
  for (int i = count - 1; i >= 0; --i) {
    MPI_Request abandoned;
    out[i] = i + world_rank;
    (i % 2 ? MPI_Isend : MPI_Issend)(&out[i], 1, MPI_INT, other, i, MPI_COMM_WORLD, &abandoned);
    MPI_Request_free(&abandoned);
  }
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < count; ++i) CHECK_EQUAL(in[i], i + other);
  MPI_Barrier(MPI_COMM_WORLD);
  free(out);
  free(in);
  free(requests);
}

static void many_communicators(int count) {
  MPI_Comm* comms = allocate(sizeof(MPI_Comm) * count);
  int* numbers = allocate(sizeof(int) * count);
  MPI_Request* requests = allocate(sizeof(MPI_Request) * count);
  for (int i = 0; i < count; ++i) {
    MPI_Comm_dup(i == 0 ? MPI_COMM_WORLD : comms[i - 1], &comms[i]);
    MPI_Irecv(&numbers[i], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i], &requests[i]);
  }
  for (int i = count - 1; i >= 0; --i) {
    MPI_Send(&i, 1, MPI_INT, 1 - world_rank, 0, comms[i]);
    MPI_Comm_free(&comms[i]);
  }
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < count; ++i) CHECK_EQUAL(numbers[i], i);
  free(comms);
  free(numbers);
  free(requests);
}

int main(int argc, char** argv) {
  const int scale = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1;
  start_test();
  many_requests(2000 * scale);
  many_communicators(200 * scale);
  return finish_test();
}
