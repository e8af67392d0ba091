#include <stddef.h>

#include "workloads.h"

/* The ranks take turns, so that none can run ahead of the others. */
static int root(void) { return (int)(call % ranks); }

static double* new_blocks(void) { return new_doubles((long)ranks * count); }

/* Of the same block of the first `terms` ranks. */
static void consume_total(const double* data, int block, int terms) {
  consume_sum(data, (value_of(0, block) + value_of(terms - 1, block)) * terms / 2, terms);
}

static void consume_from_each(double* data, int block) {
  for (int i = 0; i < ranks; ++i) consume(block_of(data, i), value_of(i, block));
}

static void barrier(void) {
  while (again()) MPI_Barrier(MPI_COMM_WORLD);
}

static void allreduce(void) {
  double *term = new_doubles(count), *sum = new_doubles(count);
  while (again()) {
    produce(term, value_of(rank, 0));
    MPI_Allreduce(term, sum, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    consume_total(sum, 0, ranks);
  }
}

static void maximum_in_place(void) {
  double* data = new_doubles(count);
  while (again()) {
    produce(data, value_of(rank, 0));
    MPI_Allreduce(MPI_IN_PLACE, data, count, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    consume(data, value_of(ranks - 1, 0));
  }
}

static void iallreduce(void) {
  double *term = new_doubles(count), *sum = new_doubles(count);
  while (again()) {
    MPI_Request request;
    produce(term, value_of(rank, 0));
    MPI_Iallreduce(term, sum, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    consume_total(sum, 0, ranks);
  }
}

static void reduce(void) {
  double *term = new_doubles(count), *sum = new_doubles(count);
  while (again()) {
    produce(term, value_of(rank, 0));
    MPI_Reduce(term, sum, count, MPI_DOUBLE, MPI_SUM, root(), MPI_COMM_WORLD);
    if (rank == root()) consume_total(sum, 0, ranks);
  }
}

static void reduce_scatter(void) {
  double *terms = new_blocks(), *sum = new_doubles(count);
  while (again()) {
    produce_blocks(terms, ranks);
    MPI_Reduce_scatter_block(terms, sum, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    consume_total(sum, rank, ranks);
  }
}

/* Without the barrier, the first rank would never wait. */
static void scan(void) {
  double *term = new_doubles(count), *sum = new_doubles(count);
  while (again()) {
    produce(term, value_of(rank, 0));
    MPI_Scan(term, sum, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    consume_total(sum, 0, rank + 1);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

static void bcast_from(int sender, double* data) {
  if (rank == sender) produce(data, value_of(sender, 0));
  MPI_Bcast(data, count, MPI_DOUBLE, sender, MPI_COMM_WORLD);
  consume(data, value_of(sender, 0));
}

static void bcast(void) {
  double* data = new_doubles(count);
  while (again()) bcast_from(root(), data);
}

static void bcast_from_first(void) {
  double* data = new_doubles(count);
  while (again()) {
    bcast_from(0, data);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

static void gather(void) {
  double *own = new_doubles(count), *all = new_blocks();
  while (again()) {
    produce(own, value_of(rank, 0));
    MPI_Gather(own, count, MPI_DOUBLE, all, count, MPI_DOUBLE, root(), MPI_COMM_WORLD);
    if (rank == root()) consume_from_each(all, 0);
  }
}

static void scatter(void) {
  double *all = new_blocks(), *own = new_doubles(count);
  while (again()) {
    if (rank == root()) produce_blocks(all, ranks);
    MPI_Scatter(all, count, MPI_DOUBLE, own, count, MPI_DOUBLE, root(), MPI_COMM_WORLD);
    consume(own, value_of(root(), rank));
  }
}

static void allgather(void) {
  double *own = new_doubles(count), *all = new_blocks();
  while (again()) {
    produce(own, value_of(rank, 0));
    MPI_Allgather(own, count, MPI_DOUBLE, all, count, MPI_DOUBLE, MPI_COMM_WORLD);
    consume_from_each(all, 0);
  }
}

static void alltoall(void) {
  double *out = new_blocks(), *in = new_blocks();
  while (again()) {
    produce_blocks(out, ranks);
    MPI_Alltoall(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, MPI_COMM_WORLD);
    consume_from_each(in, rank);
  }
}

static void alltoallv(void) {
  double *out = new_blocks(), *in = new_blocks();
  int *lengths = (int*)new_doubles(ranks), *starts = (int*)new_doubles(ranks);
  for (int i = 0; i < ranks; ++i) {
    lengths[i] = count;
    starts[i] = i * count;
  }
  while (again()) {
    produce_blocks(out, ranks);
    MPI_Alltoallv(out, lengths, starts, MPI_DOUBLE, in, lengths, starts, MPI_DOUBLE,
                  MPI_COMM_WORLD);
    consume_from_each(in, rank);
  }
}

/* Both blocks are alike: libraries disagree on which is which when both neighbours are one rank. */
static void neighbours(void) {
  double *out = new_doubles(2L * count), *in = new_doubles(2L * count);
  const int periodic = 1;
  MPI_Comm ring;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, &periodic, 0, &ring);
  while (again()) {
    for (int side = 0; side < 2; ++side) produce(block_of(out, side), value_of(rank, 0));
    MPI_Neighbor_alltoall(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, ring);
    consume(block_of(in, 0), value_of(left, 0));
    consume(block_of(in, 1), value_of(right, 0));
  }
  MPI_Comm_free(&ring);
}

static void split(void) {
  while (again()) {
    MPI_Comm backwards;
    int new_rank;
    MPI_Comm_split(MPI_COMM_WORLD, 0, ranks - rank, &backwards);
    MPI_Comm_rank(backwards, &new_rank);
    expect(new_rank, ranks - 1 - rank);
    MPI_Comm_free(&backwards);
  }
}

const struct Workload kCollectives[] = {
    {"coll.barrier", barrier},
    {"coll.allreduce", allreduce},
    {"coll.in-place", maximum_in_place},
    {"coll.iallreduce", iallreduce},
    {"coll.reduce", reduce},
    {"coll.reduce-scatter", reduce_scatter},
    {"coll.scan", scan},
    {"coll.bcast", bcast},
    {"coll.bcast-from-first", bcast_from_first},
    {"coll.gather", gather},
    {"coll.scatter", scatter},
    {"coll.allgather", allgather},
    {"coll.alltoall", alltoall},
    {"coll.alltoallv", alltoallv},
    {"coll.neighbour", neighbours},
    {"coll.split", split},
    {NULL, NULL},
};
