/* Measures two ranks as perftest measures a queue pair.
 *
 *   network latency SIZE COUNT          half the median round trip, in microseconds
 *   network stall SIZE SECONDS          the longest round trip in that time, in seconds
 *   network rate SIZE COUNT WINDOW      messages a second, in COUNT windows that are acknowledged
 *   network bandwidth SIZE COUNT DEPTH  the mean rate with DEPTH messages under way, in MiB/s */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank;

static void* allocate(size_t size) {
  void* memory = malloc(size);
  if (memory == NULL) abort();
  return memset(memory, 1, size);
}

static int compare(const void* left, const void* right) {
  const double a = *(const double*)left, b = *(const double*)right;
  return (a > b) - (a < b);
}

static double latency(int size, int count) {
  char* buffer = allocate(size);
  double* trips = allocate(count * sizeof *trips);
  double last = MPI_Wtime();
  for (int i = 0; i < count; ++i) {
    if (rank == 0) MPI_Send(buffer, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(buffer, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(buffer, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    const double now = MPI_Wtime();
    trips[i] = now - last;
    last = now;
  }
  qsort(trips, count, sizeof *trips, compare);
  const double median = trips[count / 2];
  free(trips);
  free(buffer);
  return median / 2 * 1e6;
}

static double stall(int size, int seconds) {
  char* buffer = allocate(size);
  double longest = 0;
  const double end = MPI_Wtime() + seconds;
  for (int trip = 0; buffer[0] != 0; ++trip) {
    const double start = MPI_Wtime();
    buffer[0] = (char)(start < end);
    if (rank == 0) MPI_Send(buffer, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(buffer, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(buffer, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    /* The first trip makes the connection. */
    if (trip > 0 && MPI_Wtime() - start > longest) longest = MPI_Wtime() - start;
  }
  free(buffer);
  return longest;
}

/* Rank 0 receives, so its clock stops when the last byte has arrived. */
static double time_stream(char* buffers, int size, int count, int depth) {
  MPI_Request requests[depth];
  for (int slot = 0; slot < depth; ++slot) requests[slot] = MPI_REQUEST_NULL;
  if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  for (int i = 0; i < count; ++i) {
    MPI_Request* request = &requests[i % depth];
    char* buffer = buffers + (size_t)(i % depth) * size;
    MPI_Wait(request, MPI_STATUS_IGNORE);
    if (rank == 0) MPI_Irecv(buffer, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, request);
    if (rank == 1) MPI_Isend(buffer, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, request);
  }
  MPI_Waitall(depth, requests, MPI_STATUSES_IGNORE);
  return MPI_Wtime() - start;
}

static double bandwidth(int size, int count, int depth) {
  char* buffers = allocate((size_t)size * depth);
  /* perftest too connects and registers before it starts its clock. */
  time_stream(buffers, size, depth, depth);
  const double seconds = time_stream(buffers, size, count, depth);
  free(buffers);
  return (double)size * count / seconds / (1 << 20);
}

static double rate(int size, int count, int window) {
  char* buffers = allocate((size_t)size * window);
  time_stream(buffers, size, window, window);
  const double start = MPI_Wtime();
  for (int i = 0; i < count; ++i) {
    MPI_Barrier(MPI_COMM_WORLD);
    time_stream(buffers, size, window, window);
  }
  const double seconds = MPI_Wtime() - start;
  free(buffers);
  return (double)count * window / seconds;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int numbers[3] = {1, 1, 1};
  for (int i = 2; i < argc && i < 5; ++i) numbers[i - 2] = (int)strtol(argv[i], NULL, 10);
  const char* mode = argc > 1 ? argv[1] : "";
  const double figure = strcmp(mode, "bandwidth") == 0
                            ? bandwidth(numbers[0], numbers[1], numbers[2])
                        : strcmp(mode, "rate") == 0  ? rate(numbers[0], numbers[1], numbers[2])
                        : strcmp(mode, "stall") == 0 ? stall(numbers[0], numbers[1])
                                                     : latency(numbers[0], numbers[1]);
  if (rank == 0) printf("%f\n", figure);
  MPI_Finalize();
  return 0;
}
