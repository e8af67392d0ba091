/* A collective that fails reports it, leaves no rank waiting, and does not disturb the next one.
 * ranks: 4 2 7 */
#include "../collective.h"

enum { kLarge = 30000 };

static int *out, *in;

static void check_still_working(void) {
  int ranks = 1;
  CHECK_CLASS(MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD),
              MPI_SUCCESS);
  CHECK_EQUAL(ranks, world_size);
}

static void test_arguments(void) {
  MPI_Comm world = MPI_COMM_WORLD;
  CHECK_CLASS(MPI_Bcast(in, 1, MPI_INT, world_size, world), MPI_ERR_ROOT);
  CHECK_CLASS(MPI_Reduce(out, in, 1, MPI_INT, MPI_SUM, MPI_ROOT, world), MPI_ERR_ROOT);
  CHECK_CLASS(MPI_Bcast(in, -1, MPI_INT, 0, world), MPI_ERR_COUNT);
  CHECK_CLASS(MPI_Allgather(out, 1, MPI_INT, in, -1, MPI_INT, world), MPI_ERR_COUNT);
  CHECK_CLASS(MPI_Reduce_scatter_block(out, in, -1, MPI_INT, MPI_SUM, world), MPI_ERR_COUNT);
  CHECK_CLASS(MPI_Allreduce(out, in, 1, MPI_FLOAT, MPI_BOR, world), MPI_ERR_OP);
  CHECK_CLASS(MPI_Allreduce(out, in, 1, MPI_INT, MPI_REPLACE, world), MPI_ERR_OP);

  int* counts = allocate(world_size * sizeof(int));
  int* places = allocate(world_size * sizeof(int));
  counts[world_size - 1] = -1;
  CHECK_CLASS(MPI_Alltoallv(out, counts, places, MPI_INT, in, counts, places, MPI_INT, world),
              MPI_ERR_COUNT);
  CHECK_CLASS(MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, world), MPI_ERR_COUNT);
  free(counts);
  free(places);

  if (world_rank != 0) {
    CHECK_CLASS(MPI_Reduce(MPI_IN_PLACE, in, 1, MPI_INT, MPI_SUM, 0, world), MPI_ERR_BUFFER);
  }
  check_still_working();
}

static void test_between_groups(void) {
  Side side = split_world(1);
  CHECK_CLASS(MPI_Scan(out, in, 1, MPI_INT, MPI_SUM, side.comm), MPI_ERR_COMM);
  CHECK_CLASS(MPI_Allreduce(MPI_IN_PLACE, in, 1, MPI_INT, MPI_SUM, side.comm), MPI_ERR_BUFFER);
  CHECK_CLASS(MPI_Bcast(in, 1, MPI_INT, side.partners, side.comm), MPI_ERR_ROOT);
  MPI_Comm_free(&side.comm);
}

/* Rank 1 has room for one number fewer than it is sent. */
static void test_truncation(int count) {
  MPI_Comm world = MPI_COMM_WORLD;
  const int room = count - (world_rank == 1);
  const int expected = world_rank == 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS;
  fill_pattern(out, sizeof(int) * count * world_size, 1);

  in[room] = -1;
  CHECK_CLASS(MPI_Bcast(world_rank == 0 ? out : in, room, MPI_INT, 0, world), expected);
  CHECK_CLASS(MPI_Scatter(out, count, MPI_INT, in, room, MPI_INT, 0, world), expected);
  CHECK_EQUAL(in[room], -1);

  in[room * world_size] = -1;
  CHECK_CLASS(MPI_Gather(out, count, MPI_INT, in, room, MPI_INT, 1, world), expected);
  const int alltoall = class_of(MPI_Alltoall(out, count, MPI_INT, in, room, MPI_INT, world));
  const int allreduce = class_of(MPI_Allreduce(out, in, room, MPI_INT, MPI_BOR, world));
  CHECK_EQUAL(in[room * world_size], -1);
  if (world_rank == 1) {
    CHECK_EQUAL(alltoall, MPI_ERR_TRUNCATE);
    CHECK_EQUAL(allreduce, MPI_ERR_TRUNCATE);
  }
  check_still_working();
}

int main(void) {
  start_test();
  return_errors();
  out = allocate(sizeof(int) * (kLarge * world_size + 1));
  in = allocate(sizeof(int) * (kLarge * world_size + 1));
  test_arguments();
  test_between_groups();
  test_truncation(5);
  test_truncation(kLarge);
  free(out);
  free(in);
  return finish_test();
}
