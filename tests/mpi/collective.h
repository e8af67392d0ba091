/* What the programs that test collectives share: groups, and arrays with or without gaps. */
#ifndef COLLECTIVE_H
#define COLLECTIVE_H

#include "check.h"

/* One side of a communicator. A rank's name is its rank in MPI_COMM_WORLD. */
typedef struct {
  MPI_Comm comm;
  int inter;
  int rank, size;
  /* The ranks that this one exchanges blocks with, and the name of the first. */
  int partners, first_partner;
} Side;

static inline Side whole_world(void) {
  return (Side){MPI_COMM_WORLD, 0, world_rank, world_size, world_size, 0};
}

/* Joins the ranks below `split` to the others. */
static inline Side split_world(int split) {
  const int lower = world_rank < split;
  Side side = {.inter = 1, .first_partner = lower ? split : 0};
  MPI_Comm local;
  MPI_Comm_split(MPI_COMM_WORLD, lower, 0, &local);
  MPI_Intercomm_create(local, 0, MPI_COMM_WORLD, side.first_partner, 0, &side.comm);
  MPI_Comm_free(&local);
  MPI_Comm_rank(side.comm, &side.rank);
  MPI_Comm_size(side.comm, &side.size);
  MPI_Comm_remote_size(side.comm, &side.partners);
  return side;
}

/* Whether the rank named `root` is one of this rank's partners. */
static inline int faces(const Side* side, int root) {
  return root >= side->first_partner && root < side->first_partner + side->partners;
}

static inline int root_argument(const Side* side, int root) {
  if (faces(side, root)) return root - side->first_partner;
  return root == world_rank ? MPI_ROOT : MPI_PROC_NULL;
}

/* Unsigned numbers, `stride` apart. What is not written stays zero. */
typedef struct {
  unsigned* memory;
  int length, stride;
  MPI_Datatype type;
} Array;

static inline Array make_array(int length, int stride) {
  Array array = {allocate(sizeof(unsigned) * length * stride), length, stride, MPI_UNSIGNED};
  if (stride > 1) {
    MPI_Type_create_resized(MPI_UNSIGNED, 0, sizeof(unsigned) * stride, &array.type);
    MPI_Type_commit(&array.type);
  }
  return array;
}

static inline void free_array(Array* array) {
  if (array->stride > 1) {
    for (int i = 0; i < array->length; ++i) CHECK_EQUAL(array->memory[i * array->stride + 1], 0);
    MPI_Type_free(&array->type);
  }
  free(array->memory);
}

#endif
