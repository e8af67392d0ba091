/* A workload prepares, makes its call for as long as again() says, and cleans up. Its data depends
 * on the call, the sender and the place, so stale or misplaced data ends the job. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

#include "../timing/timing.h"

struct Workload {
  const char* name;
  void (*run)(void);
};
/* Each ends with a null name. */
extern const struct Workload kMessages[], kDatatypes[], kCollectives[], kOneSided[], kFiles[];

/* Left and right are the neighbours in a ring of all ranks. */
extern int rank, ranks, left, right;
/* The doubles of a message, or of a collective's block. */
extern int count;
/* Counts the case's calls from 1, and those that are left of the batch. */
extern long call, calls_left;
/* How many doubles apart produce() and consume() touch the data, or 0 if they do not. */
extern int spacing;

/* Zeroed, and kept until the case ends. */
double* new_doubles(long doubles);
/* A number from `low` to `high`, which depends only on the case's seed and its earlier draws. */
int draw(int low, int high);

bool refill(void);
static inline bool again(void) {
  ++call;
  return --calls_left > 0 || refill();
}

/* After the timed calls comes one in which every double is written and checked. */
static inline bool is_thorough(void) { return spacing == 1; }

/* What `sender` has at the start of a block in this call. Each double is one more than the last. */
static inline long value_of(int sender, int block) {
  return call + 1000003L * sender + (long)block * count;
}

static inline double* block_of(double* data, int block) { return data + (long)block * count; }

static inline void produce(double* data, long first) {
  if (spacing == 0) return;
  for (long i = 0; i < count; i += spacing) data[i] = (double)(first + i);
}

static inline void consume_sum(const double* data, long first, int terms) {
  if (spacing == 0) return;
  for (long i = 0; i < count; i += spacing) {
    if (data[i] != (double)(first + i * terms)) expect(data[i], (double)(first + i * terms));
  }
}

static inline void consume(const double* data, long first) { consume_sum(data, first, 1); }

static inline void produce_blocks(double* data, int blocks) {
  for (int i = 0; i < blocks && spacing != 0; ++i) produce(block_of(data, i), value_of(rank, i));
}

static inline void consume_blocks(double* data, int blocks, int sender) {
  for (int i = 0; i < blocks && spacing != 0; ++i) consume(block_of(data, i), value_of(sender, i));
}
