/* Calls that break the standard's rules, and that MPICH or Open MPI carry out. ranks: 3 1 2 */
#include <stdint.h>

#include "../check.h"

#define OK(call) CHECK_CLASS(call, MPI_SUCCESS)

enum { kMostRanks = 4 };

static int next(void) { return (world_rank + 1) % world_size; }
static int previous(void) { return (world_rank + world_size - 1) % world_size; }

static void reduce_what_the_standard_does_not(void) {
  MPI_Comm world = MPI_COMM_WORLD;
  const int64_t wide = (int64_t)(world_rank == 0) << 40;
  int64_t wide_result = 0;
  OK(MPI_Allreduce(&wide, &wide_result, 1, MPI_INTEGER8, MPI_LOR, world));
  CHECK_EQUAL(wide_result != 0, 1);
  int truth = 2;
  OK(MPI_Allreduce(MPI_IN_PLACE, &truth, 1, MPI_INTEGER, MPI_LAND, world));
  CHECK(truth != 0);
  unsigned char letter = (unsigned char)('a' + world_rank), byte = 1;
  OK(MPI_Allreduce(MPI_IN_PLACE, &letter, 1, MPI_CHARACTER, MPI_MAX, world));
  OK(MPI_Allreduce(MPI_IN_PLACE, &byte, 1, MPI_BYTE, MPI_SUM, world));
  CHECK(letter == 'a' + world_size - 1 && byte == world_size);
  double right[] = {0.5, -0.0, 3, 0};
  OK(MPI_Reduce_local((double[]){2, 7, 0, 0}, right, 4, MPI_DOUBLE, MPI_LXOR));
  CHECK(right[0] == 0 && right[1] == 1 && right[2] == 1 && right[3] == 0);
  CHECK_CLASS(MPI_Allreduce(MPI_IN_PLACE, &byte, 1, MPI_C_BOOL, MPI_SUM, world), MPI_ERR_OP);
  OK(MPI_Reduce(MPI_IN_PLACE, &truth, 0, MPI_INT, MPI_SUM, 0, world));
}

static void gather_short_blocks(void) {
  int all[kMostRanks][2] = {{0}};
  OK(MPI_Allgather(&world_rank, 1, MPI_INT, all, 2, MPI_INT, MPI_COMM_WORLD));
  for (int rank = 0; rank < world_size; ++rank) CHECK_EQUAL(all[rank][0], rank);
}

static void alias_buffers(void) {
  MPI_Comm world = MPI_COMM_WORLD;
  int all[kMostRanks] = {1, 1, 1, 1}, other = 1;
  if (!kLenient) {
    CHECK_CLASS(MPI_Allreduce(all, all, 1, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER);
    return;
  }
  OK(MPI_Allreduce(world_rank == 0 ? all : &other, all, 1, MPI_INT, MPI_SUM, world));
  CHECK_EQUAL(all[0], world_size);
  OK(MPI_Scan(all, all, 1, MPI_INT, MPI_SUM, world));
  CHECK_EQUAL(all[0], world_size * (world_rank + 1));
  for (int rank = 0; rank < world_size; ++rank) all[rank] = rank;
  OK(MPI_Reduce_scatter_block(all, all, 1, MPI_INT, MPI_SUM, world));
  CHECK_EQUAL(all[0], world_rank * world_size);

  memset(all, 0, sizeof all);
  all[world_rank] = world_rank + 5;
  OK(MPI_Allgather(&all[world_rank], 1, MPI_INT, all, 1, MPI_INT, world));
  CHECK(all[0] == 5 && all[world_size - 1] == world_size + 4);
  OK(MPI_Scatter(all, 1, MPI_INT, all, 1, MPI_INT, 0, world));
  CHECK_EQUAL(all[0]++, world_rank + 5);
  OK(MPI_Gather(all, 1, MPI_INT, all, 1, MPI_INT, 0, world));
  CHECK(world_rank != 0 || (all[0] == 6 && all[world_size - 1] == world_size + 5));
  CHECK_CLASS(MPI_Alltoall(all, 1, MPI_INT, all, 1, MPI_INT, world),
              world_size == 1 ? MPI_SUCCESS : MPI_ERR_BUFFER);
}

static void use_odd_types(void) {
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Datatype pair, spaced, odd;
  int got[3] = {0}, size = -1;
  const int zero = 0;
  MPI_Type_contiguous(2, MPI_INT, &pair);
  OK(MPI_Sendrecv(NULL, 0, MPI_DATATYPE_NULL, next(), 0, NULL, 0, pair, previous(), 0, world,
                  MPI_STATUS_IGNORE));
  OK(MPI_Bcast(NULL, 0, pair, 0, world));
  CHECK_CLASS(MPI_Bcast(got, 1, pair, 0, world), MPI_ERR_TYPE);
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
  OK(MPI_Sendrecv((int[]){4, 5}, 2, MPI_INT, next(), 0, got, 2, spaced, previous(), 0, world,
                  MPI_STATUS_IGNORE));
  CHECK(got[0] == 4 && got[1] == 0 && got[2] == 5);
  MPI_Type_free(&pair);
  MPI_Type_free(&spaced);

  MPI_Type_create_f90_integer(5, &odd);
  OK(MPI_Type_free(&odd));
  OK(MPI_Type_create_subarray(1, &zero, &zero, &zero, MPI_ORDER_C, MPI_INT, &odd));
  MPI_Type_size(odd, &size);
  CHECK_EQUAL(size, 0);
  MPI_Type_free(&odd);
  OK(MPI_Type_create_darray(1, 0, 2, (int[]){0, 0},
                            (int[]){MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_NONE},
                            (int[]){MPI_DISTRIBUTE_DFLT_DARG, MPI_DISTRIBUTE_DFLT_DARG},
                            (int[]){1, 1}, MPI_ORDER_C, MPI_INT, &odd));
  MPI_Type_size(odd, &size);
  CHECK_EQUAL(size, 0);
  MPI_Type_free(&odd);
}

static void misuse_requests(void) {
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Request request;
  int got = -1, is_done = 0;
  MPI_Send_init(&world_rank, 1, MPI_INT, next(), 1, world, &request);
  OK(MPI_Cancel(&request));
  for (int round = 0; round <= kLenient; ++round) {
    OK(MPI_Start(&request));
    MPI_Recv(&got, 1, MPI_INT, previous(), 1, world, MPI_STATUS_IGNORE);
    for (is_done = 0; !is_done;) MPI_Request_get_status(request, &is_done, MPI_STATUS_IGNORE);
  }
  MPI_Wait(&request, NULL);
  MPI_Request_free(&request);
  CHECK_CLASS(MPI_Bsend(&world_rank, 1, MPI_INT, next(), 2, world),
              kLenient ? MPI_SUCCESS : MPI_ERR_BUFFER);
  if (kLenient) MPI_Recv(&got, 1, MPI_INT, previous(), 2, world, MPI_STATUS_IGNORE);
  CHECK_EQUAL(got, previous());
}

static void misuse_windows(void) {
  static struct {
    int whole;
    float part;
  } exposed[2], source = {3, 0.5F};
  const unsigned four = 4;
  MPI_Win window;
  MPI_Datatype mixed;
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4}, (MPI_Datatype[]){MPI_INT, MPI_FLOAT},
                         &mixed);
  MPI_Type_commit(&mixed);
  OK(MPI_Win_create(world_rank == 0 ? exposed : NULL, sizeof exposed, 4, MPI_INFO_NULL,
                    MPI_COMM_WORLD, &window));
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  MPI_Win_lock_all(0, window);
  OK(MPI_Accumulate(&source, 1, mixed, 0, 0, 1, mixed, MPI_REPLACE, window));
  OK(MPI_Accumulate(&four, 1, MPI_UNSIGNED, 0, 2, 1, MPI_INT, MPI_SUM, window));
  OK(MPI_Accumulate(&source.part, 4, MPI_BYTE, 0, 3, 1, MPI_FLOAT, MPI_REPLACE, window));
  CHECK_CLASS(MPI_Accumulate(&four, 3, MPI_BYTE, 0, 3, 1, MPI_FLOAT, MPI_REPLACE, window),
              MPI_ERR_TYPE);
  if (!kLenient) MPI_Win_unlock_all(window);
  OK(MPI_Win_free(&window));
  if (world_rank == 0) {
    CHECK(exposed[0].whole == 3 && exposed[0].part == 0.5F);
    CHECK(exposed[1].whole == 4 * world_size && exposed[1].part == 0.5F);
  }
  MPI_Type_free(&mixed);
}

static void give_odd_values(void) {
  char text[MPI_MAX_ERROR_STRING];
  int size = 0;
  MPI_Comm half;
  OK(MPI_Comm_split(MPI_COMM_WORLD, -7 - world_rank % 2, 0, &half));
  MPI_Comm_size(half, &size);
  CHECK_EQUAL(size, (world_size + 1 - world_rank % 2) / 2);
  MPI_Comm_free(&half);
  OK(MPI_Error_string(123456, text, &size));
  CHECK(strstr(text, "123456") != NULL);
  if (kLenient) OK(MPI_Free_mem(malloc(8)));
#ifndef MPI_ABI_VERSION
  CHECK_CLASS(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRHANDLER_NULL), MPI_ERR_ARG);
#endif
  MPI_File file;
  MPI_File_open(MPI_COMM_SELF, "/proc/self/exe", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
  OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "NATIVE", MPI_INFO_NULL));
  OK(MPI_File_read(file, text, 4, MPI_BYTE, NULL));
  CHECK(memcmp(text, "\177ELF", 4) == 0);
  MPI_File_close(&file);
}

int main(void) {
  start_test();
  return_errors();
  reduce_what_the_standard_does_not();
  gather_short_blocks();
  alias_buffers();
  use_odd_types();
  misuse_requests();
  misuse_windows();
  give_odd_values();
  return finish_test();
}
