#include "timing.h"

#include <math.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>

enum { kWarmBatches = 2, kSamples = 5, kFastestGrowth = 8, kLineHops = 1000 };
enum { kMostSpins = 1 << 20 };
static const double kBatchSeconds = 0.004;

static int rank;
static atomic_int* baton;

static struct Case {
  char name[80];
  int operations;
  /* The batches in a row that have been long enough, and those that have counted. */
  int streak, samples;
  /* Of the batch that is under way. */
  long calls;
  double start, line_time;
} current;

static void share_baton(void) {
  int segment = rank == 0 ? shmget(IPC_PRIVATE, sizeof *baton, 0600) : -1;
  MPI_Bcast(&segment, 1, MPI_INT, 0, MPI_COMM_WORLD);
  baton = shmat(segment, NULL, 0);
  if ((long)baton == -1) {
    perror("no memory that both ranks share");
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) shmctl(segment, IPC_RMID, NULL);
}

void start_timing(void) {
  int ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks == 2) share_baton();
}

/* Gives up if the other rank is not running, since each hop would then take a time slice. */
static bool pass_baton(int hops) {
  for (int hop = 0; hop < hops; hop += 2) {
    for (int spins = 0; atomic_load_explicit(baton, memory_order_relaxed) != rank; ++spins) {
      if (spins == kMostSpins) return false;
    }
    atomic_store_explicit(baton, 1 - rank, memory_order_relaxed);
  }
  return true;
}

/* Microseconds for a cache line to go from one of two ranks to the other, without MPI. It is 0 in
 * a larger job, and -1 on a busy machine. A hypervisor moves cores near and apart, which changes
 * every library's speed. */
static double line_time(void) {
  if (baton == NULL) return 0;
  /* A rank that spins here makes no progress, so the other must need none. */
  MPI_Barrier(MPI_COMM_WORLD);
  if (!pass_baton(kLineHops / 10)) return -1;
  const double start = MPI_Wtime();
  return pass_baton(kLineHops) ? (MPI_Wtime() - start) * 1e6 / kLineHops : -1;
}

static bool is_wanted(const char* name) {
  const char* word = getenv("BENCH_CASES");
  if (word == NULL) return true;
  for (;; ++word) {
    const size_t length = strcspn(word, " ");
    if (strncmp(name, word, length) == 0) return true;
    word += length;
    if (*word == '\0') return false;
  }
}

bool begin_case(const char* name) {
  current = (struct Case){.operations = 1};
  snprintf(current.name, sizeof current.name, "%s", name);
  return is_wanted(name);
}

void set_operations(int per_call) { current.operations = per_call; }

/* Each batch sizes the next. One that is long by a hiccup is followed by a short one, which starts
 * the warm-up again. */
static void end_batch(void) {
  double seconds = MPI_Wtime() - current.start;
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  const double before = current.line_time, after = current.line_time = line_time();
  current.streak = seconds < kBatchSeconds / 2 ? 0 : current.streak + 1;
  if (current.streak > kWarmBatches) {
    ++current.samples;
    const double microseconds = seconds * 1e6 / (double)current.calls / current.operations;
    if (rank == 0) printf("%s %.5f %.4f %.4f\n", current.name, microseconds, before, after);
    fflush(stdout);
  }
  current.calls = (long)ceil((double)current.calls * fmin(kFastestGrowth, kBatchSeconds / seconds));
}

long next_batch(void) {
  if (current.calls == 0) {
    current.calls = 1;
  } else {
    end_batch();
  }
  if (current.samples == kSamples) return 0;
  MPI_Barrier(MPI_COMM_WORLD);
  current.start = MPI_Wtime();
  return current.calls;
}

void expect(double got, double wanted) {
  if (got == wanted) return;
  fprintf(stderr, "%s: rank %d has %.17g, not %.17g\n", current.name, rank, got, wanted);
  MPI_Abort(MPI_COMM_WORLD, 1);
}
