/* Neighbourhood collectives on seeded grids, with blocks of any size. ranks: 4 1 2 6 */
#include "../check.h"

enum { kMostDimensions = 9, kMostFaces = 2 * kMostDimensions, kLongest = 600000 };

static unsigned mixed(unsigned a, unsigned b, unsigned c) {
  unsigned bits = (a * 2654435761U + b) * 2246822519U + c * 3266489917U;
  bits ^= bits >> 15;
  return bits * 2654435761U >> 8;
}

/* Of what `rank` sends through that face. Most are short, and some empty. */
static int length_of(int round, int rank, int face) {
  const unsigned bits = mixed(round, rank, face);
  const int limits[] = {1, 40, 200, 5000, 100000, round % 4 == 0 ? kLongest : 100};
  return (int)(bits / 6 % limits[bits % 6]);
}

static void swap_faces(MPI_Comm grid, int faces, const int* ranks, int round) {
  int lengths[kMostFaces], starts[kMostFaces], rooms[kMostFaces], places[kMostFaces];
  int sent_size = 0, received_size = 0;
  for (int face = 0; face < faces; ++face) {
    lengths[face] = length_of(round, world_rank, face);
    rooms[face] = ranks[face] == MPI_PROC_NULL ? 3 : length_of(round, ranks[face], face ^ 1);
    starts[face] = sent_size;
    places[face] = received_size;
    sent_size += lengths[face];
    received_size += rooms[face] + 1;
  }
  char* sent = allocate(sent_size + 1);
  char* received = allocate(received_size);
  memset(received, 'x', received_size);
  for (int face = 0; face < faces; ++face)
    fill_pattern(sent + starts[face], lengths[face], round + kMostFaces * world_rank + face);

  if (round % 3 != 0) {
    MPI_Neighbor_alltoallv(sent, lengths, starts, MPI_BYTE, received, rooms, places, MPI_BYTE,
                           grid);
  } else {
    MPI_Request request;
    MPI_Ineighbor_alltoallv(sent, lengths, starts, MPI_BYTE, received, rooms, places, MPI_BYTE,
                            grid, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  for (int face = 0; face < faces; ++face) {
    const char* block = received + places[face];
    CHECK(ranks[face] == MPI_PROC_NULL
              ? memcmp(block, "xxx", 3) == 0
              : has_pattern(block, rooms[face], round + kMostFaces * ranks[face] + (face ^ 1)));
    CHECK_EQUAL(block[rooms[face]], 'x');
  }
  free(sent);
  free(received);
}

/* Every other word goes to all neighbours. */
static void share_column(MPI_Comm grid, int faces, const int* ranks, int count) {
  int* sent = allocate(sizeof(int) * 2 * count);
  int* received = allocate(sizeof(int) * faces * count);
  for (int i = 0; i < 2 * count; ++i) sent[i] = i * world_size + world_rank;
  MPI_Datatype column;
  MPI_Type_vector(count, 1, 2, MPI_INT, &column);
  MPI_Type_commit(&column);
  MPI_Neighbor_allgather(sent, 1, column, received, count, MPI_INT, grid);
  int wrong = 0;
  for (int face = 0; face < faces; ++face) {
    for (int i = 0; i < count && ranks[face] != MPI_PROC_NULL; ++i)
      wrong += received[face * count + i] != 2 * i * world_size + ranks[face];
  }
  CHECK_EQUAL(wrong, 0);
  MPI_Type_free(&column);
  free(sent);
  free(received);
}

static void check_grid(int dimensions, int seed) {
  int sizes[kMostDimensions] = {0}, periods[kMostDimensions], ranks[kMostFaces];
  MPI_Dims_create(world_size, dimensions, sizes);
  for (int axis = 0; axis < dimensions; ++axis) periods[axis] = (seed + axis) % 3 != 0;
  MPI_Comm grid;
  MPI_Cart_create(MPI_COMM_WORLD, dimensions, sizes, periods, 0, &grid);
  for (int face = 0; face < 2 * dimensions; face += 2)
    MPI_Cart_shift(grid, face / 2, 1, &ranks[face], &ranks[face + 1]);
  for (int round = 0; round < 24; ++round)
    swap_faces(grid, 2 * dimensions, ranks, 24 * seed + round);
  share_column(grid, 2 * dimensions, ranks, 3);
  share_column(grid, 2 * dimensions, ranks, 150000 / dimensions);
  MPI_Comm_free(&grid);
}

int main(void) {
  start_test();
  const int dimensions[] = {1, 1, 2, 3, kMostDimensions};
  for (int seed = 0; seed < 5; ++seed) check_grid(dimensions[seed], seed);
  return finish_test();
}
