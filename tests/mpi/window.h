/* What the tests of one-sided communication share: a window of any flavour, used in one way. */
#ifndef WINDOW_H
#define WINDOW_H

#include "check.h"

typedef struct {
  MPI_Win win;
  int flavor;
  int from_alloc_mem;
  void* base;
  /* The displacement of each rank's part. The unit is a byte. */
  MPI_Aint* start;
} Window;

/* Added to a flavour, for memory from MPI_Alloc_mem. */
enum { kAllocMem = 1 << 16 };

/* MPI_Win_allocate_shared is like MPI_Win_allocate on one host, and refused on more. */
static const int kFlavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE,
                               MPI_WIN_FLAVOR_DYNAMIC, MPI_WIN_FLAVOR_CREATE + kAllocMem,
                               MPI_WIN_FLAVOR_DYNAMIC + kAllocMem};

/* Each part is zeroed. */
static inline Window open_window(int flavor, MPI_Aint size) {
  Window window = {.flavor = flavor % kAllocMem,
                   .from_alloc_mem = flavor / kAllocMem,
                   .start = allocate(world_size * sizeof(MPI_Aint))};
  MPI_Aint start = 0;
  if (window.flavor == MPI_WIN_FLAVOR_ALLOCATE) {
    MPI_Win_allocate(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.base, &window.win);
  } else if (window.from_alloc_mem) {
    MPI_Alloc_mem(size, MPI_INFO_NULL, &window.base);
  } else {
    window.base = allocate(size);
  }
  memset(window.base, 0, size);
  if (window.flavor == MPI_WIN_FLAVOR_CREATE) {
    MPI_Win_create(window.base, size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.win);
  } else if (window.flavor == MPI_WIN_FLAVOR_DYNAMIC) {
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
  if (window->from_alloc_mem) {
    MPI_Free_mem(window->base);
  } else if (window->flavor != MPI_WIN_FLAVOR_ALLOCATE) {
    free(window->base);
  }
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

static inline int is_stopped(int process) {
  char path[64], state = 0;
  snprintf(path, sizeof path, "/proc/%d/stat", process);
  FILE* file = fopen(path, "r");
  CHECK(file != NULL && fscanf(file, "%*s %*s %c", &state) == 1);
  fclose(file);
  return state == 'T';
}

#endif
