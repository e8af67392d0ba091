/* What the tests of MPI_THREAD_MULTIPLE share. */
#ifndef THREADED_H
#define THREADED_H

#include <pthread.h>

#include "../check.h"

enum { kThreads = 3 };

/* A communicator for each thread, and this rank's neighbours in a ring. */
static MPI_Comm comms[kThreads];
static int left, right;

static inline void start_thread_test(void) {
  int level = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
  CHECK_EQUAL(level, MPI_THREAD_MULTIPLE);
  MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world_size);
  left = (world_rank + world_size - 1) % world_size;
  right = (world_rank + 1) % world_size;
  /* The first pattern fills a table. */
  pattern_row(0, 0);
  for (int i = 0; i < kThreads; ++i) MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
}

struct Task {
  void (*work)(int);
  int thread;
};

static inline void* run_task(void* argument) {
  const struct Task* task = argument;
  int is_main = 1;
  MPI_Is_thread_main(&is_main);
  CHECK(!is_main);
  task->work(task->thread);
  return NULL;
}

static inline void in_threads(void (*work)(int thread)) {
  pthread_t threads[kThreads];
  struct Task tasks[kThreads];
  for (int i = 0; i < kThreads; ++i) {
    tasks[i] = (struct Task){work, i};
    CHECK_EQUAL(pthread_create(&threads[i], NULL, run_task, &tasks[i]), 0);
  }
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  MPI_Barrier(MPI_COMM_WORLD);
}

#endif
