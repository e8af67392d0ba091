/* The collectives that reduce, within a group and between two, with a predefined operation and one
 * that does not commute. The counts lie on both sides of each threshold in
 * src/collective/select/selection.cpp.
 * ranks: 5 1 2 3 4 6 7 8 */
#include "../collective.h"

/* The checks grow with the square of the ranks, and between groups with the cube. */
enum { kManyRanks = 17, kMostRanks = 130 };

typedef struct {
  Side side;
  MPI_Op op;
  int in_place, stride;
} Case;

/* The arguments of one call. */
typedef struct {
  Array in, out;
  const void* send;
} Operands;

/* A number is the map x -> a x + b, with a in its upper half and b in its lower. */
static unsigned compose(unsigned first, unsigned then) {
  return (first >> 16) * (then >> 16) << 16 | (((first & 0xffff) * (then >> 16) + then) & 0xffff);
}

static void compose_arrays(void* in, void* inout, int* count, MPI_Datatype* type) {
  MPI_Aint lower_bound, extent;
  MPI_Type_get_extent(*type, &lower_bound, &extent);
  const int stride = (int)(extent / sizeof(unsigned));
  for (int i = 0; i < *count * stride; i += stride) {
    ((unsigned*)inout)[i] = compose(((unsigned*)in)[i], ((unsigned*)inout)[i]);
  }
}

static unsigned input(int rank, int index) {
  return (rank * 7919U + index + 1) * 2654435761U | 0x10000;
}

static Operands make_operands(const Case* test, int count, int in_place) {
  Operands operands = {make_array(count, test->stride), make_array(count, test->stride), NULL};
  Array* source = in_place ? &operands.out : &operands.in;
  for (int i = 0; i < count; ++i) source->memory[i * test->stride] = input(world_rank, i);
  operands.send = in_place ? MPI_IN_PLACE : operands.in.memory;
  return operands;
}

/* The result should be `count` numbers, from `first` on, of the first `ranks` partners' reduction.
 */
static void verify_and_free(const Case* test, Operands* operands, int ranks, int first, int count) {
  for (int i = 0; i < count && ranks > 0; ++i) {
    unsigned expected = input(test->side.first_partner, first + i);
    for (int rank = 1; rank < ranks; ++rank) {
      const unsigned next = input(test->side.first_partner + rank, first + i);
      expected = test->op == MPI_SUM ? expected + next : compose(expected, next);
    }
    CHECK_EQUAL(operands->out.memory[i * test->stride], expected);
  }
  free_array(&operands->in);
  free_array(&operands->out);
}

static void test_reduce(const Case* test, int count, int root) {
  const int at_root = root == world_rank;
  Operands operands = make_operands(test, count, test->in_place && at_root);
  MPI_Reduce(operands.send, at_root ? operands.out.memory : NULL, count, operands.in.type, test->op,
             root_argument(&test->side, root), test->side.comm);
  verify_and_free(test, &operands, at_root ? test->side.partners : 0, 0, count);
}

typedef int Collective(const void*, void*, int, MPI_Datatype, MPI_Op, MPI_Comm);

static void test_everywhere(const Case* test, Collective* collective, int count, int ranks) {
  Operands operands = make_operands(test, count, test->in_place);
  collective(operands.send, operands.out.memory, count, operands.in.type, test->op,
             test->side.comm);
  verify_and_free(test, &operands, ranks, 0, count);
}

/* Both groups of an intercommunicator must have the same total. */
static void test_reduce_scatter(const Case* test, int count) {
  const Side* side = &test->side;
  const int each = side->inter ? count * side->partners : count;
  Operands operands = make_operands(test, each * side->size, test->in_place);
  MPI_Reduce_scatter_block(operands.send, operands.out.memory, each, operands.in.type, test->op,
                           side->comm);
  verify_and_free(test, &operands, side->partners, each * side->rank, each);

  /* Each even rank but the last gives its share to the next. */
  int counts[kMostRanks];
  for (int rank = 0; rank < side->size; ++rank) {
    counts[rank] = rank % 2 ? 2 * each : rank == side->size - 1 ? each : 0;
  }
  operands = make_operands(test, each * side->size, test->in_place);
  MPI_Reduce_scatter(operands.send, operands.out.memory, counts, operands.in.type, test->op,
                     side->comm);
  verify_and_free(test, &operands, side->partners, each * (side->rank & ~1), counts[side->rank]);
}

static void test_case(const Case* test, int turn) {
  const Side* side = &test->side;
  static const int kSmall[] = {0, 1, 127, 128};
  for (int i = 0; i < LENGTH(kSmall); ++i) {
    test_reduce(test, kSmall[i], (turn + 2 * i) % world_size);
    test_everywhere(test, MPI_Allreduce, kSmall[i], side->partners);
    test_reduce_scatter(test, kSmall[i]);
    if (side->inter) continue;
    test_everywhere(test, MPI_Scan, 40 * kSmall[i] + i, side->rank + 1);
    test_everywhere(test, MPI_Exscan, 40 * kSmall[i] + i, side->rank);
  }
  for (int beyond = -1; beyond <= 1; beyond += 2) {
    test_reduce(test, 16 * 1024 + beyond, turn % world_size);
    test_everywhere(test, MPI_Allreduce, 4 * 1024 + beyond, side->partners);
  }
  /* Many fragments, which are combined as they come. */
  if (test->op == MPI_SUM && world_size <= kManyRanks)
    test_everywhere(test, MPI_Allreduce, 50 * 1024 + 1, side->partners);
}

/* The sums are inexact, so another order of additions would give other bits. */
static void test_same_bits(int count) {
  const size_t size = count * sizeof(double);
  double* in = allocate(size);
  double* first = allocate(size);
  double* again = allocate(size);
  for (int i = 0; i < count; ++i) in[i] = (int)input(world_rank, i) / (3.0 + world_rank);

  MPI_Allreduce(in, first, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allreduce(in, again, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  CHECK_EQUAL(memcmp(first, again, size), 0);
  MPI_Bcast(again, count, MPI_DOUBLE, world_size - 1, MPI_COMM_WORLD);
  CHECK_EQUAL(memcmp(first, again, size), 0);
  free(in);
  free(first);
  free(again);
}

/* A communicator that is busy comes to reduce in other ways, which must change no bit. */
static void test_repeated_reductions(void) {
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  for (int round = 0; round < 40; ++round) {
    double own[40], blocking[40], nonblocking[40];
    const int count = round % 4 == 3 ? LENGTH(own) : 1 + round % 7;
    for (int i = 0; i < count; ++i)
      own[i] = (world_rank % 3 == 0 ? 1e9 : -0.3) / (world_rank + round + i + 3);
    MPI_Request request;
    MPI_Iallreduce(own, nonblocking, count, MPI_DOUBLE, MPI_SUM, comm, &request);
    MPI_Allreduce(own, blocking, count, MPI_DOUBLE, MPI_SUM, comm);
    MPI_Barrier(comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, own, 1, MPI_DOUBLE, MPI_SUM, comm);
    CHECK(own[0] == blocking[0]);
    for (int i = 0; i < count; ++i) CHECK(blocking[i] == nonblocking[i]);
  }
  MPI_Comm_free(&comm);
}

int main(void) {
  start_test();
  CHECK(world_size <= kMostRanks);
  MPI_Op composition;
  MPI_Op_create(compose_arrays, 0, &composition);
  for (int turn = 0; turn<8; turn += world_size> kManyRanks ? 7 : 1) {
    test_case(&(Case){whole_world(), turn & 1 ? MPI_SUM : composition, turn & 2, turn & 4 ? 2 : 1},
              turn);
  }
  if (world_size > 1 && world_size <= kManyRanks) {
    Side side = split_world((world_size + 2) / 3);
    test_case(&(Case){side, composition, 0, 1}, 0);
    test_case(&(Case){side, MPI_SUM, 0, 2}, world_size - 1);
    MPI_Comm_free(&side.comm);
  }
  test_same_bits(100);
  test_same_bits(5000);
  MPI_Op_free(&composition);
  test_repeated_reductions();
  return finish_test();
}
