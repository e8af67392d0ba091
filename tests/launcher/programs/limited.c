// limited WINDOW_MIB: every rank talks to every other, reads its neighbour's part of a shared
// window, and then opens files of its own.

#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { kOwnFiles = 16 };

static void expect(int condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "failed: %s\n", what);
  MPI_Abort(MPI_COMM_WORLD, 9);
}

static void talk_to_all(int rank, int size) {
  for (int step = 1; step < size; ++step) {
    const int from = (rank + size - step) % size;
    int got = -1;
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + step) % size, 0, &got, 1, MPI_INT, from, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    expect(got == from, "a message");
  }
}

static void share_a_window(int rank, int size, MPI_Aint bytes) {
  char* part = NULL;
  MPI_Win window;
  MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &part, &window);
  part[bytes - 1] = (char)(rank + 1);
  MPI_Win_fence(0, window);
  const int next = (rank + 1) % size;
  int unit = 0;
  MPI_Win_shared_query(window, next, &bytes, &unit, &part);
  expect(part[bytes - 1] == (char)(next + 1), "the neighbour's part");
  MPI_Win_free(&window);
}

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  talk_to_all(rank, size);
  const MPI_Aint bytes = strtol(argv[1], NULL, 10) << 20;
  if (bytes != 0) share_a_window(rank, size, bytes);
  for (int i = 0; i < kOwnFiles; ++i) expect(open("/dev/null", O_RDONLY) >= 0, "a file");
  return MPI_Finalize();
}
