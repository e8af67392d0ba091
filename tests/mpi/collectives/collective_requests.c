/* Nonblocking and persistent collectives. The blocking ones, which other programs check against
 * known values, say what each must give. ranks: 4 1 3 */
#include "../collective.h"

enum { kMostRanks = 17, kBlock = 3, kRoom = 2 * kMostRanks * kBlock };

static int in[kRoom], out[kRoom], expected[kRoom];

static void reset(int round) {
  for (int i = 0; i < kRoom; ++i) {
    in[i] = 1000 * world_rank + 7 * round + i;
    out[i] = -in[i];
  }
}

/* The persistent form runs twice, with different data. */
#define CHECK_FORMS(Name, Iname, ...)                              \
  do {                                                             \
    MPI_Request once, again;                                       \
    MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &again);         \
    for (int round = 0; round < 3; ++round) {                      \
      reset(round);                                                \
      MPI_##Name(__VA_ARGS__);                                     \
      memcpy(expected, out, sizeof out);                           \
      reset(round);                                                \
      round ? MPI_Start(&again) : MPI_##Iname(__VA_ARGS__, &once); \
      MPI_Wait(round ? &again : &once, MPI_STATUS_IGNORE);         \
      CHECK(memcmp(expected, out, sizeof out) == 0);               \
    }                                                              \
    MPI_Request_free(&again);                                      \
  } while (0)

static int counts[kMostRanks], places[kMostRanks], offsets[kMostRanks];
static MPI_Datatype types[kMostRanks];

static void check_rooted(MPI_Comm comm, int root) {
  CHECK_FORMS(Bcast, Ibcast, out, kBlock, MPI_INT, root, comm);
  CHECK_FORMS(Gather, Igather, in, kBlock, MPI_INT, out, kBlock, MPI_INT, root, comm);
  CHECK_FORMS(Gatherv, Igatherv, in, kBlock, MPI_INT, out, counts, places, MPI_INT, root, comm);
  CHECK_FORMS(Scatter, Iscatter, in, kBlock, MPI_INT, out, kBlock, MPI_INT, root, comm);
  CHECK_FORMS(Scatterv, Iscatterv, in, counts, places, MPI_INT, out, kBlock, MPI_INT, root, comm);
  CHECK_FORMS(Reduce, Ireduce, in, out, kBlock, MPI_INT, MPI_SUM, root, comm);
}

static void check_symmetric(MPI_Comm comm) {
  CHECK_FORMS(Barrier, Ibarrier, comm);
  CHECK_FORMS(Allgather, Iallgather, in, kBlock, MPI_INT, out, kBlock, MPI_INT, comm);
  CHECK_FORMS(Allgatherv, Iallgatherv, in, kBlock, MPI_INT, out, counts, places, MPI_INT, comm);
  CHECK_FORMS(Alltoall, Ialltoall, in, kBlock, MPI_INT, out, kBlock, MPI_INT, comm);
  CHECK_FORMS(Alltoallv, Ialltoallv, in, counts, places, MPI_INT, out, counts, places, MPI_INT,
              comm);
  CHECK_FORMS(Alltoallw, Ialltoallw, in, counts, offsets, types, out, counts, offsets, types, comm);
  CHECK_FORMS(Allreduce, Iallreduce, in, out, kBlock, MPI_INT, MPI_SUM, comm);
}

static void check_within_one_group(MPI_Comm comm) {
  CHECK_FORMS(Allreduce, Iallreduce, MPI_IN_PLACE, out, kBlock, MPI_INT, MPI_MIN, comm);
  CHECK_FORMS(Reduce_scatter, Ireduce_scatter, in, out, counts, MPI_INT, MPI_SUM, comm);
  CHECK_FORMS(Reduce_scatter_block, Ireduce_scatter_block, in, out, kBlock, MPI_INT, MPI_SUM, comm);
  CHECK_FORMS(Scan, Iscan, in, out, kBlock, MPI_INT, MPI_SUM, comm);
  CHECK_FORMS(Exscan, Iexscan, in, out, kBlock, MPI_INT, MPI_SUM, comm);
}

static void check_many_at_once(void) {
  enum { kMany = 200 };
  int sums[kMany];
  MPI_Request requests[kMany];
  for (int i = 0; i < kMany; ++i) {
    sums[i] = i;
    MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[i]);
  }
  for (int i = kMany; i-- > 0;) {
    MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    CHECK_EQUAL(sums[i], i * world_size);
  }
}

static void check_any_order_of_starting(void) {
  int sums[] = {1, 100};
  MPI_Request requests[2];
  for (int i = 0; i < 2; ++i) {
    MPI_Allreduce_init(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &requests[i]);
  }
  for (int i = 0; i < 2; ++i) MPI_Start(&requests[(i + world_rank) % 2]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  CHECK_EQUAL(sums[0], world_size);
  CHECK_EQUAL(sums[1], 100 * world_size);
  for (int i = 0; i < 2; ++i) MPI_Request_free(&requests[i]);
}

/* MPI forbids it, but mpi4py's MPI_Comm_iagree counts on it. */
static void check_starting_on_either_side_of_a_barrier(void) {
  int sum = 1;
  MPI_Request request;
  if (world_rank != 0) MPI_Barrier(MPI_COMM_WORLD);
  MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
  if (world_rank == 0) MPI_Barrier(MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK_EQUAL(sum, world_size);
}

/* The last rank's barrier needs rounds that the others reach only while they wait for a message. */
static void check_progress_in_other_calls(void) {
  const int last = world_size - 1;
  MPI_Request request;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  if (world_rank != last) MPI_Recv(NULL, 0, MPI_INT, last, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(request == MPI_REQUEST_NULL);
  for (int rank = 0; world_rank == last && rank < last; ++rank) {
    MPI_Send(NULL, 0, MPI_INT, rank, 0, MPI_COMM_WORLD);
  }
}

static void add_spaced(void* left, void* right, int* length, MPI_Datatype* type) {
  (void)type;
  for (int i = 0; i < 2 * *length; i += 2) ((int*)right)[i] += ((int*)left)[i];
}

static void check_arguments_may_be_freed(void) {
  int gathered[2 * kMostRanks] = {0};
  int sum[] = {1, -1, 2};
  MPI_Comm comm;
  MPI_Op op;
  MPI_Datatype spaced[2];
  MPI_Request requests[2];
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Op_create(add_spaced, 1, &op);
  for (int i = 0; i < 2; ++i) {
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced[i]);
    MPI_Type_commit(&spaced[i]);
  }
  MPI_Allgather_init(&world_rank, 1, MPI_INT, gathered, 1, spaced[0], comm, MPI_INFO_NULL,
                     &requests[0]);
  MPI_Allreduce_init(MPI_IN_PLACE, sum, 2, spaced[1], op, comm, MPI_INFO_NULL, &requests[1]);
  for (int i = 0; i < 2; ++i) MPI_Type_free(&spaced[i]);
  MPI_Op_free(&op);
  MPI_Comm_free(&comm);
  MPI_Startall(2, requests);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < 2 * world_size; ++i) CHECK_EQUAL(gathered[i], i % 2 ? 0 : i / 2);
  CHECK(sum[0] == world_size && sum[1] == -1 && sum[2] == 2 * world_size);
  for (int i = 0; i < 2; ++i) MPI_Request_free(&requests[i]);
}

static void check_errors(void) {
  MPI_Request request;
  return_errors();
  CHECK_CLASS(MPI_Ibcast(out, 1, MPI_INT, world_size, MPI_COMM_WORLD, &request), MPI_ERR_ROOT);
  CHECK_CLASS(MPI_Ibarrier(MPI_COMM_WORLD, NULL), MPI_ERR_ARG);
  CHECK_CLASS(
      MPI_Scan_init(in, out, 1, MPI_INT, MPI_OP_NULL, MPI_COMM_WORLD, MPI_INFO_NULL, &request),
      MPI_ERR_OP);
  if (!kLenient) {
    CHECK_CLASS(MPI_Iallreduce(in, in, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request),
                MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Alltoall(in, 1, MPI_INT, in, 1, MPI_INT, MPI_COMM_WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Allgather(&in[world_rank], 1, MPI_INT, in, 1, MPI_INT, MPI_COMM_WORLD),
                MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Scatter(in, 1, MPI_INT, in, 1, MPI_INT, 0, MPI_COMM_SELF), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Exscan(in, in, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Reduce_local(in, in, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER);
  }
  CHECK_CLASS(MPI_Allreduce(NULL, NULL, 0, MPI_INT, MPI_SUM, MPI_COMM_WORLD), MPI_SUCCESS);
  reset(0);
  MPI_Igather(in, 2, MPI_INT, out, 1, MPI_INT, 0, MPI_COMM_WORLD, &request);
  CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), world_rank ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
  CHECK_EQUAL(out[world_size], -in[world_size]);
}

int main(void) {
  start_test();
  for (int rank = 0; rank < kMostRanks; ++rank) {
    counts[rank] = kBlock;
    places[rank] = 2 * kBlock * (kMostRanks - 1 - rank);
    offsets[rank] = places[rank] * (int)sizeof(int);
    types[rank] = MPI_INT;
  }
  check_rooted(MPI_COMM_WORLD, world_size / 2);
  check_symmetric(MPI_COMM_WORLD);
  check_within_one_group(MPI_COMM_WORLD);
  if (world_size > 1) {
    Side side = split_world(world_size / 2);
    check_rooted(side.comm, root_argument(&side, world_size - 1));
    check_symmetric(side.comm);
    MPI_Comm_free(&side.comm);
  }
  check_many_at_once();
  check_any_order_of_starting();
  check_starting_on_either_side_of_a_barrier();
  check_progress_in_other_calls();
  check_arguments_may_be_freed();
  check_errors();
  return finish_test();
}
