/* Rank 1 is stopped with long one-sided commands half sent. Rank 2's access to the same target,
 * rank 0, must still complete; only then is rank 1 let go on. */
#include <signal.h>
#include <unistd.h>

#include "../mpi/window.h"

enum { kPieces = 20000, kPuts = 40 };

/* Single bytes at uneven steps, whose description is many times their size. */
static MPI_Datatype scattered_bytes(void) {
  static int places[kPieces];
  MPI_Datatype type;
  for (int i = 0; i < kPieces; ++i) places[i] = 4 * i + i % 2;
  MPI_Type_create_indexed_block(kPieces, 1, places, MPI_BYTE, &type);
  MPI_Type_commit(&type);
  return type;
}

int main(void) {
  static char data[kPuts][kPieces];
  const char mark = 7;
  start_test();
  Window window = open_window(MPI_WIN_FLAVOR_CREATE, 4 * kPieces + 1);
  MPI_Datatype type = scattered_bytes();
  int origin = getpid();
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window.win);
  MPI_Bcast(&origin, 1, MPI_INT, 1, MPI_COMM_WORLD);
  if (world_rank == 1) {
    for (int i = 1; i <= kPuts; ++i) {
      memset(data[i - 1], i, kPieces);
      MPI_Put(data[i - 1], kPieces, MPI_BYTE, 0, 0, 1, type, window.win);
    }
    raise(SIGSTOP);
  } else if (world_rank == 2) {
    while (!is_stopped(origin)) usleep(1000);
    MPI_Put(&mark, 1, MPI_BYTE, 0, 4 * kPieces, 1, MPI_BYTE, window.win);
    MPI_Win_flush(0, window.win);
    kill(origin, SIGCONT);
  }
  MPI_Win_unlock(0, window.win);
  MPI_Barrier(MPI_COMM_WORLD);
  if (world_rank == 0) {
    const char* part = window.base;
    for (int i = 0; i < kPieces; ++i) CHECK_EQUAL(part[4 * i + i % 2], kPuts);
    CHECK_EQUAL(part[4 * kPieces], mark);
  }
  MPI_Type_free(&type);
  close_window(&window);
  return finish_test();
}
