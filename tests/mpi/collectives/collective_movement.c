/* The collectives that move data, within a group and between two. The counts lie on both sides of
 * each threshold in src/collective/select/selection.cpp. The largest job has more transfers than a
 * schedule keeps in flight.
 * ranks: 7 1 2 3 4 5 6 8 35 */
#include "../collective.h"

enum { kMostRanks = 130, kEveryone = -1 };

typedef struct {
  Side side;
  int count;
  /* Uses the v form, with blocks in reverse order, of unequal sizes, and some empty. */
  int varying;
  int in_place;
  int send_stride, receive_stride;
} Case;

/* A block for each partner, and one number after each when they vary. */
typedef struct {
  Array array;
  int counts[kMostRanks], places[kMostRanks];
} Blocks;

static unsigned first_value(int from, int to) { return (unsigned)(from * 64 + to + 2) << 19; }

/* Symmetric, as an exchange in place requires. */
static int count_between(const Case* test, int one, int other) {
  return test->varying ? test->count * ((one + other + 3) % 3) : test->count;
}

static void fill(Array* array, int place, int count, unsigned first) {
  for (int i = 0; i < count; ++i) array->memory[(place + i) * array->stride] = first + i;
}

static void verify(const Array* array, int place, int count, unsigned first) {
  int right = 0;
  while (right < count && array->memory[(place + right) * array->stride] == first + right) ++right;
  CHECK_EQUAL(right, count);
}

/* The blocks that pass between the partners and the rank named `owner`. */
static Blocks make_blocks(const Case* test, int owner, int stride) {
  Blocks blocks;
  int length = 0;
  for (int i = 0; i < test->side.partners; ++i) {
    const int partner = test->varying ? test->side.partners - 1 - i : i;
    blocks.counts[partner] = count_between(test, owner, test->side.first_partner + partner);
    blocks.places[partner] = length;
    length += blocks.counts[partner] + test->varying;
  }
  blocks.array = make_array(length, stride);
  return blocks;
}

static void fill_outgoing(const Case* test, Blocks* blocks) {
  for (int i = 0; i < test->side.partners; ++i) {
    fill(&blocks->array, blocks->places[i], blocks->counts[i],
         first_value(world_rank, test->side.first_partner + i));
  }
}

static void verify_incoming(const Case* test, const Blocks* blocks, int to) {
  for (int i = 0; i < test->side.partners; ++i) {
    verify(&blocks->array, blocks->places[i], blocks->counts[i],
           first_value(test->side.first_partner + i, to));
    if (test->varying) verify(&blocks->array, blocks->places[i] + blocks->counts[i], 1, 0);
  }
}

static void test_broadcast(const Case* test, int root) {
  Array data = make_array(test->count, world_rank % 2 ? test->send_stride : test->receive_stride);
  if (world_rank == root) fill(&data, 0, test->count, first_value(root, kEveryone));
  MPI_Bcast(data.memory, test->count, data.type, root_argument(&test->side, root), test->side.comm);
  if (faces(&test->side, root)) verify(&data, 0, test->count, first_value(root, kEveryone));
  free_array(&data);
}

/* With kEveryone as the root, an allgather. */
static void test_gather(const Case* test, int root) {
  const Side* side = &test->side;
  const int receives = root == kEveryone || root == world_rank;
  const int count = count_between(test, world_rank, root);
  Array own = make_array(count, test->send_stride);
  Blocks all = make_blocks(test, root, test->receive_stride);
  void* send = test->in_place && receives ? MPI_IN_PLACE : own.memory;
  void* receive = receives ? all.array.memory : NULL;
  fill(&own, 0, count, first_value(world_rank, root));
  if (send == MPI_IN_PLACE) {
    fill(&all.array, all.places[side->rank], count, first_value(world_rank, root));
  }

  if (root == kEveryone && test->varying) {
    MPI_Allgatherv(send, count, own.type, receive, all.counts, all.places, all.array.type,
                   side->comm);
  } else if (root == kEveryone) {
    MPI_Allgather(send, count, own.type, receive, count, all.array.type, side->comm);
  } else if (test->varying) {
    MPI_Gatherv(send, count, own.type, receive, receives ? all.counts : NULL,
                receives ? all.places : NULL, all.array.type, root_argument(side, root),
                side->comm);
  } else {
    MPI_Gather(send, count, own.type, receive, count, receives ? all.array.type : MPI_DATATYPE_NULL,
               root_argument(side, root), side->comm);
  }
  if (receives) verify_incoming(test, &all, root);
  free_array(&own);
  free_array(&all.array);
}

static void test_scatter(const Case* test, int root) {
  const Side* side = &test->side;
  const int count = count_between(test, world_rank, root);
  Blocks all = make_blocks(test, root, test->send_stride);
  Array own = make_array(count, test->receive_stride);
  void* send = root == world_rank ? all.array.memory : NULL;
  void* receive = test->in_place && root == world_rank ? MPI_IN_PLACE : own.memory;
  if (root == world_rank) fill_outgoing(test, &all);

  if (test->varying) {
    MPI_Scatterv(send, all.counts, all.places, all.array.type, receive, count, own.type,
                 root_argument(side, root), side->comm);
  } else {
    MPI_Scatter(send, count, all.array.type, receive, count, own.type, root_argument(side, root),
                side->comm);
  }
  if (faces(side, root) && receive != MPI_IN_PLACE) {
    verify(&own, 0, count, first_value(root, world_rank));
  }
  free_array(&own);
  free_array(&all.array);
}

static void exchange_with_types(const Case* test, const void* send, const Blocks* out, Blocks* in) {
  int out_bytes[kMostRanks], in_bytes[kMostRanks];
  MPI_Datatype out_types[kMostRanks], in_types[kMostRanks];
  for (int i = 0; i < test->side.partners; ++i) {
    out_bytes[i] = out->places[i] * out->array.stride * (int)sizeof(unsigned);
    in_bytes[i] = in->places[i] * in->array.stride * (int)sizeof(unsigned);
    out_types[i] = out->counts[i] == 0 ? MPI_DOUBLE : out->array.type;
    in_types[i] = in->counts[i] == 0 ? MPI_CHAR : in->array.type;
  }
  MPI_Alltoallw(send, out->counts, out_bytes, out_types, in->array.memory, in->counts, in_bytes,
                in_types, test->side.comm);
}

static void test_alltoall(const Case* test, int with_types) {
  Blocks out = make_blocks(test, world_rank, test->send_stride);
  Blocks in = make_blocks(test, world_rank, test->receive_stride);
  const void* send = test->in_place ? MPI_IN_PLACE : out.array.memory;
  fill_outgoing(test, test->in_place ? &in : &out);

  if (with_types) {
    exchange_with_types(test, send, &out, &in);
  } else if (test->varying) {
    MPI_Alltoallv(send, out.counts, out.places, out.array.type, in.array.memory, in.counts,
                  in.places, in.array.type, test->side.comm);
  } else {
    MPI_Alltoall(send, test->count, out.array.type, in.array.memory, test->count, in.array.type,
                 test->side.comm);
  }
  verify_incoming(test, &in, world_rank);
  free_array(&out.array);
  free_array(&in.array);
}

static void test_side(Side side) {
  static const int kCounts[] = {0, 1, 63, 64, 255, 256, 1023, 1024};
  const int step = world_size > 8 || side.inter ? 6 : 1;
  int turn = 0;
  for (int i = step > 1; i < LENGTH(kCounts); i += step) {
    for (int form = 0; form < (side.inter ? 2 : 4); ++form, ++turn) {
      const Case test = {side, kCounts[i], form % 2, form / 2, 1 + turn % 3, 1 + turn / 3 % 2};
      const int root = turn % world_size;
      test_broadcast(&test, root);
      test_gather(&test, root);
      test_scatter(&test, root);
      test_gather(&test, kEveryone);
      test_alltoall(&test, 0);
      if (test.varying) test_alltoall(&test, 1);
    }
  }
  test_broadcast(&(Case){side, 128 * 1024 - 1, 0, 0, 1, 1}, 0);
  test_broadcast(&(Case){side, 128 * 1024 + 1, 0, 0, 2, 1}, world_size / 2);

  /* Blocks too large to be sent before they are asked for. */
  const Case large = {side, 9000, 0, 0, 1, 1};
  test_scatter(&large, world_size - 1);
  test_gather(&large, 0);
  test_alltoall(&large, 0);
}

/* Ranks write to the late one as they leave the barrier, so it must hear nothing before it enters.
 */
static void test_barrier(const Side* side, int late) {
  if (world_rank == late) {
    for (const double start = MPI_Wtime(); MPI_Wtime() < start + 0.02;) {
      int left = 0;
      MPI_Iprobe(MPI_ANY_SOURCE, 0, side->comm, &left, MPI_STATUS_IGNORE);
      CHECK(!left);
    }
  }
  MPI_Barrier(side->comm);
  if (world_rank == late) {
    for (int i = !side->inter; i < side->partners; ++i) {
      MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, side->comm, MPI_STATUS_IGNORE);
    }
  } else if (faces(side, late)) {
    MPI_Send(NULL, 0, MPI_INT, late - side->first_partner, 0, side->comm);
  }
}

int main(void) {
  start_test();
  CHECK(world_size <= kMostRanks);
  const Side world = whole_world();
  test_barrier(&world, world_size / 2);
  test_side(world);
  if (world_size > 1 && world_size < 64) {
    Side side = split_world((world_size + 2) / 3);
    test_barrier(&side, world_size - 1);
    test_side(side);
    MPI_Comm_free(&side.comm);
  }
  return finish_test();
}
