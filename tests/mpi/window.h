/* What the tests of one-sided communication share: a window of any flavour, used in one way. */
#ifndef WINDOW_H
#define WINDOW_H

#include "check.h"

typedef struct {
  MPI_Win win;
  int flavor;
  void* base;
  /* The displacement of each rank's part. The unit is a byte. */
  MPI_Aint* start;
} Window;

/* MPI_Win_allocate_shared is like MPI_Win_allocate on one host, and refused on more. */
static const int kFlavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE,
                               MPI_WIN_FLAVOR_DYNAMIC};

/* Each part is zeroed. */
static inline Window open_window(int flavor, MPI_Aint size) {
  Window window = {.flavor = flavor, .start = allocate(world_size * sizeof(MPI_Aint))};
  MPI_Aint start = 0;
  if (flavor == MPI_WIN_FLAVOR_ALLOCATE) {
    MPI_Win_allocate(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.base, &window.win);
    memset(window.base, 0, size);
  } else if (flavor == MPI_WIN_FLAVOR_CREATE) {
    window.base = allocate(size);
    MPI_Win_create(window.base, size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.win);
  } else {
    window.base = allocate(size);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window.win);
    MPI_Win_attach(window.win, window.base, size);
    MPI_Get_address(window.base, &start);
  }
  MPI_Allgather(&start, 1, MPI_AINT, window.start, 1, MPI_AINT, MPI_COMM_WORLD);
  return window;
}

static inline void close_window(Window* window) {
  CHECK_EQUAL(MPI_Win_free(&window->win), MPI_SUCCESS);
  CHECK(window->win == MPI_WIN_NULL);
  if (window->flavor != MPI_WIN_FLAVOR_ALLOCATE) free(window->base);
  free(window->start);
}

static inline int next_rank(void) { return (world_rank + 1) % world_size; }
static inline int previous_rank(void) { return (world_rank + world_size - 1) % world_size; }

static inline MPI_Group group_of_rank(int rank) {
  MPI_Group world, one;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &rank, &one);
  MPI_Group_free(&world);
  return one;
}

#endif
