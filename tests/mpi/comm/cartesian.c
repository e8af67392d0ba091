/* Grids of ranks, and MPI_Dims_create. ranks: 6 7 */
#include "../check.h"

static void check_dims(int nodes, int count, int* dims, const int* expected) {
  MPI_Dims_create(nodes, count, dims);
  for (int i = 0; i < count; ++i) CHECK_EQUAL(dims[i], expected[i]);
}

/* Compares with trying every three factors. */
static void check_least_spread(int nodes) {
  int dims[3] = {0}, least = nodes;
  for (int small = 1; small * small * small <= nodes; ++small) {
    for (int middle = small; small * middle * middle <= nodes; ++middle) {
      const int spread = nodes / (small * middle) - small;
      if (nodes % (small * middle) == 0 && spread < least) least = spread;
    }
  }
  MPI_Dims_create(nodes, 3, dims);
  CHECK(dims[0] * dims[1] * dims[2] == nodes && dims[0] >= dims[1] && dims[1] >= dims[2]);
  CHECK_EQUAL(dims[0] - dims[2], least);
}

static void dimensions(void) {
  int many[40] = {0};
  for (int nodes = 1; nodes <= 1000; ++nodes) check_least_spread(nodes);
  check_dims(6, 3, (int[]){0, 3, 0}, (int[]){2, 3, 1});
  check_dims(72, 2, (int[]){0, 0}, (int[]){9, 8});
  check_dims(360, 3, (int[]){0, 0, 0}, (int[]){10, 6, 6}); /* 9, 8 and 5 spread as little. */
  check_dims(2147483647, 2, (int[]){0, 0}, (int[]){2147483647, 1});
  check_dims(1, 0, NULL, NULL);
  MPI_Dims_create(2095133040, 40, many); /* The int with the most divisors. */
  CHECK(many[0] == 19 && many[13] == 2 && many[14] == 1 && many[39] == 1);
  CHECK_CLASS(MPI_Dims_create(7, 2, (int[]){0, 3}), MPI_ERR_DIMS);
  CHECK_CLASS(MPI_Dims_create(8, 2, (int[]){2, 2}), MPI_ERR_DIMS);
}

/* Two rows of three, and the rows are rings. */
static void use_grid(MPI_Comm grid) {
  const int row = world_rank / 3, column = world_rank % 3;
  int dims[2], periods[2], coords[2], rank, source, dest, number;
  MPI_Comm line;
  MPI_Topo_test(grid, &number);
  CHECK_EQUAL(number, MPI_CART);
  MPI_Cart_get(grid, 2, dims, periods, coords);
  CHECK(dims[0] == 2 && dims[1] == 3 && !periods[0] && periods[1]);
  CHECK(coords[0] == row && coords[1] == column);
  MPI_Cart_coords(grid, 5, 2, coords);
  CHECK(coords[0] == 1 && coords[1] == 2);
  MPI_Cart_rank(grid, (int[]){1, -2}, &rank);
  CHECK_EQUAL(rank, 4);
  CHECK_CLASS(MPI_Cart_rank(grid, (int[]){2, 0}, &rank), MPI_ERR_ARG);
  MPI_Cart_shift(grid, 0, 1, &source, &dest);
  CHECK(source == (row ? column : MPI_PROC_NULL) && dest == (row ? MPI_PROC_NULL : 3 + column));
  MPI_Cart_shift(grid, 1, -4, &source, &dest);
  CHECK(source == 3 * row + (column + 1) % 3 && dest == 3 * row + (column + 2) % 3);

  MPI_Cart_sub(grid, (int[]){1, 0}, &line);
  MPI_Cartdim_get(line, &number);
  CHECK_EQUAL(number, 1);
  MPI_Allreduce(&world_rank, &number, 1, MPI_INT, MPI_SUM, line);
  CHECK_EQUAL(number, 2 * column + 3);
  MPI_Comm_free(&line);
}

int main(void) {
  const int dims[] = {2, 3}, periods[] = {0, 1};
  MPI_Comm grid, copy;
  int number;
  start_test();
  return_errors();
  if (world_rank == 0) dimensions();
  MPI_Topo_test(MPI_COMM_WORLD, &number);
  CHECK_EQUAL(number, MPI_UNDEFINED);
  CHECK_CLASS(MPI_Cartdim_get(MPI_COMM_WORLD, &number), MPI_ERR_TOPOLOGY);
  CHECK_CLASS(MPI_Cart_create(MPI_COMM_SELF, 2, dims, periods, 0, &grid), MPI_ERR_DIMS);
  MPI_Cart_map(MPI_COMM_WORLD, 2, dims, periods, &number);
  CHECK_EQUAL(number == MPI_UNDEFINED, world_rank >= 6);
  MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periods, 0, &grid);
  CHECK_EQUAL(grid == MPI_COMM_NULL, world_rank >= 6);
  if (grid != MPI_COMM_NULL) {
    MPI_Comm_dup(grid, &copy);
    MPI_Comm_free(&grid);
    use_grid(copy);
    MPI_Comm_free(&copy);
  }
  return finish_test();
}
