#include <stddef.h>

#include "workloads.h"

enum { kFaces = 6, kLongestStream = 64, kStreamDoubles = 2 << 20, kQueueDepth = 2048 };

enum Style { kPlain, kSynchronous, kWildcard, kProbed, kTested };

static void serve(double* data, enum Style style) {
  produce(data, value_of(rank, 0));
  if (style == kSynchronous) {
    MPI_Ssend(data, count, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
  } else {
    MPI_Send(data, count, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
  }
}

static void take(double* room, enum Style style) {
  MPI_Status status;
  if (style == kProbed) MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
  if (style == kWildcard) {
    MPI_Recv(room, count, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
  } else if (style == kTested) {
    MPI_Request request;
    int arrived = 0;
    MPI_Irecv(room, count, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &request);
    while (!arrived) MPI_Test(&request, &arrived, MPI_STATUS_IGNORE);
  } else {
    MPI_Recv(room, count, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  consume(room, value_of(1 - rank, 0));
}

/* Between ranks 0 and 1. An operation is one way. */
static void rally(enum Style style) {
  double *out = new_doubles(count), *in = new_doubles(count);
  set_operations(2);
  while (again()) {
    if (rank == 0) serve(out, style);
    if (rank < 2) take(in, style);
    if (rank == 1) serve(out, style);
  }
}

static void pingpong(void) { rally(kPlain); }
static void synchronous(void) { rally(kSynchronous); }
static void wildcard(void) { rally(kWildcard); }
static void probed(void) { rally(kProbed); }
static void tested(void) { rally(kTested); }

static void shift(void) {
  double *out = new_doubles(count), *in = new_doubles(count);
  while (again()) {
    produce(out, value_of(rank, 0));
    MPI_Sendrecv(out, count, MPI_DOUBLE, right, 0, in, count, MPI_DOUBLE, left, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    consume(in, value_of(left, 0));
  }
}

static void persistent_shift(void) {
  double *out = new_doubles(count), *in = new_doubles(count);
  MPI_Request pair[2];
  MPI_Recv_init(in, count, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &pair[0]);
  MPI_Send_init(out, count, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &pair[1]);
  while (again()) {
    produce(out, value_of(rank, 0));
    MPI_Startall(2, pair);
    MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
    consume(in, value_of(left, 0));
  }
  for (int i = 0; i < 2; ++i) MPI_Request_free(&pair[i]);
}

/* Half of a cube's faces travel each way round the ring. */
static void halo(void) {
  double *faces = new_doubles((long)kFaces * count), *ghosts = new_doubles((long)kFaces * count);
  const int sides[] = {left, right};
  MPI_Request requests[2 * kFaces];
  while (again()) {
    for (int i = 0; i < kFaces; ++i) {
      MPI_Irecv(block_of(ghosts, i), count, MPI_DOUBLE, sides[i % 2], i, MPI_COMM_WORLD,
                &requests[i]);
    }
    for (int i = 0; i < kFaces; ++i) {
      produce(block_of(faces, i), value_of(rank, i));
      MPI_Isend(block_of(faces, i), count, MPI_DOUBLE, sides[1 - i % 2], i, MPI_COMM_WORLD,
                &requests[kFaces + i]);
    }
    MPI_Waitall(2 * kFaces, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < kFaces; ++i) consume(block_of(ghosts, i), value_of(sides[i % 2], i));
  }
}

/* From rank 0 to rank 1, which answers once for all the messages that were under way. */
static void stream(void) {
  const int fitting = (kStreamDoubles + count - 1) / count;
  const int length = fitting < kLongestStream ? fitting : kLongestStream;
  double* data = new_doubles((long)length * count);
  MPI_Request requests[kLongestStream];
  set_operations(length);
  while (again()) {
    if (rank == 0) {
      produce_blocks(data, length);
      for (int i = 0; i < length; ++i)
        MPI_Isend(block_of(data, i), count, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &requests[i]);
      MPI_Waitall(length, requests, MPI_STATUSES_IGNORE);
      MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (rank == 1) {
      for (int i = 0; i < length; ++i)
        MPI_Irecv(block_of(data, i), count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[i]);
      MPI_Waitall(length, requests, MPI_STATUSES_IGNORE);
      MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
      consume_blocks(data, length, 0);
    }
  }
}

/* Each message of rank 0's is for the last receive that rank 1 still has posted. */
static void deep_queue(void) {
  static MPI_Request requests[kQueueDepth];
  double* data = new_doubles((long)kQueueDepth * count);
  set_operations(kQueueDepth);
  while (again()) {
    if (rank == 0) produce_blocks(data, kQueueDepth);
    for (int i = 0; rank == 1 && i < kQueueDepth; ++i)
      MPI_Irecv(block_of(data, i), count, MPI_DOUBLE, 0, i, MPI_COMM_WORLD, &requests[i]);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = kQueueDepth; rank == 0 && i-- > 0;)
      MPI_Send(block_of(data, i), count, MPI_DOUBLE, 1, i, MPI_COMM_WORLD);
    if (rank != 1) continue;
    MPI_Waitall(kQueueDepth, requests, MPI_STATUSES_IGNORE);
    consume_blocks(data, kQueueDepth, 0);
  }
}

const struct Workload kMessages[] = {
    {"p2p.pingpong", pingpong},
    {"p2p.ssend", synchronous},
    {"p2p.wildcard", wildcard},
    {"p2p.probe", probed},
    {"p2p.test", tested},
    {"p2p.sendrecv", shift},
    {"p2p.persistent", persistent_shift},
    {"p2p.halo", halo},
    {"p2p.stream", stream},
    {"p2p.deep-queue", deep_queue},
    {NULL, NULL},
};
