/* Usage: workloads touched|untouched [NAME WORKLOAD DOUBLES SEED]...
 *
 * In the timed calls of "touched", senders write and receivers read one double of each cache line,
 * as an application would. Those of "untouched" leave the buffers alone. With no case, the job only
 * starts, meets and ends. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "workloads.h"

enum { kWordsPerCase = 4, kDoublesPerLine = 8, kMostBuffers = 8 };

int rank, ranks, left, right, count, spacing;
long call, calls_left;

static unsigned short generator[3];
static double* buffers[kMostBuffers];
static int buffers_held;

static void give_up(const char* reason, const char* word) {
  fprintf(stderr, "workloads: %s%s\n", reason, word);
  MPI_Abort(MPI_COMM_WORLD, 2);
  abort();
}

double* new_doubles(long doubles) {
  double* buffer = buffers_held < kMostBuffers ? calloc(doubles, sizeof *buffer) : NULL;
  if (buffer == NULL) give_up("no room for a buffer", "");
  /* Pages that were never written would all be one page, which stays in the cache. */
  explicit_bzero(buffer, doubles * sizeof *buffer);
  return buffers[buffers_held++] = buffer;
}

int draw(int low, int high) { return low + (int)(erand48(generator) * (high - low + 1)); }

bool refill(void) {
  if (is_thorough()) return false;
  calls_left = next_batch();
  if (calls_left == 0) spacing = 1;
  return true;
}

static const struct Workload* workload_called(const char* name) {
  const struct Workload* families[] = {kMessages, kDatatypes, kCollectives, kOneSided, kFiles};
  for (size_t i = 0; i < sizeof families / sizeof families[0]; ++i) {  // NOLINT(bugprone-sizeof*)
    for (const struct Workload* each = families[i]; each->name != NULL; ++each) {
      if (strcmp(each->name, name) == 0) return each;
    }
  }
  give_up("there is no workload ", name);
  return NULL;
}

static void run_case(char** words, bool touched) {
  if (!begin_case(words[0])) return;
  count = (int)strtol(words[2], NULL, 10);
  const unsigned long seed = strtoul(words[3], NULL, 10);
  memcpy(generator, &seed, sizeof generator);
  spacing = touched ? kDoublesPerLine : 0;
  call = calls_left = 0;
  workload_called(words[1])->run();
  while (buffers_held > 0) free(buffers[--buffers_held]);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks < 2 || argc % kWordsPerCase != 2) {
    give_up("needs two ranks or more, and ", "touched|untouched [NAME WORKLOAD DOUBLES SEED]...");
  }
  left = (rank + ranks - 1) % ranks;
  right = (rank + 1) % ranks;
  if (argc > 2) start_timing();
  for (int i = 2; i < argc; i += kWordsPerCase) run_case(argv + i, strcmp(argv[1], "touched") == 0);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
