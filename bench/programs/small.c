/* Small messages between two ranks, under MPI_THREAD_MULTIPLE if there is an argument. It prints
 * the microseconds for each message of a ping-pong and of a stream, from the best of many batches.
 */
#include <mpi.h>
#include <stdio.h>

enum { kBatches = 20, kMessages = 8192, kWindow = 64 };

static int rank;
static double values[kWindow];

static void bounce(void) {
  for (int i = 0; i < kMessages; ++i) {
    if (i % 2 == rank) MPI_Send(values, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
    if (i % 2 != rank)
      MPI_Recv(values, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

static void stream(void) {
  MPI_Request requests[kWindow];
  for (int sent = 0; sent < kMessages; sent += kWindow) {
    for (int i = 0; i < kWindow; ++i) {
      if (rank == 0) MPI_Isend(&values[i], 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &requests[i]);
      if (rank == 1) MPI_Irecv(&values[i], 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(kWindow, requests, MPI_STATUSES_IGNORE);
    if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
  }
}

static double best_of(void (*batch)(void)) {
  double best = 1e9;
  for (int i = 0; i < kBatches; ++i) {
    const double start = MPI_Wtime();
    batch();
    const double seconds = MPI_Wtime() - start;
    if (seconds < best) best = seconds;
  }
  return best * 1e6 / kMessages;
}

int main(int argc, char** argv) {
  int provided;
  MPI_Init_thread(&argc, &argv, argc > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const double latency = best_of(bounce), streamed = best_of(stream);
  if (rank == 0) printf("%f %f\n", latency, streamed);
  MPI_Finalize();
  return 0;
}
