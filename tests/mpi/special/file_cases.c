/* Uses of files that end the job, or whose cost is counted. */
#define _GNU_SOURCE
#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <sys/resource.h>

#include "../files.h"

static char data[1 << 17];

/* The job must end before this returns. */
static void free_a_failing_write(const char* call, int size, int closes) {
  MPI_File file;
  MPI_Request request;
  OK(MPI_File_open(host, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
  OK((strcmp(call, "all") == 0      ? MPI_File_iwrite_all
      : strcmp(call, "shared") == 0 ? MPI_File_iwrite_shared
                                    : MPI_File_iwrite)(file, data, size, MPI_BYTE, &request));
  MPI_Request_free(&request);
  closes ? MPI_File_close(&file) : MPI_Finalize();
  puts("went on");
  exit(0);
}

static int entries_in(const char* name) {
  int count = 0;
  DIR* directory = opendir(name);
  while (readdir(directory) != NULL) ++count;
  closedir(directory);
  return count;
}

static volatile long instructions;

static void count_instruction(int signal) {
  (void)signal;
  ++instructions;
}

/* While its trap flag is set, an x86 raises SIGTRAP after each instruction. */
static __attribute__((noinline)) void flip_trap_flag(void) {
#ifdef __x86_64__
  __asm__ volatile("pushfq; xorq $0x100, (%%rsp); popfq" ::: "cc", "memory");
#endif
}

/* The fewest instructions of several, since a poll may find work. */
static long cost_of_a_poll(void) {
  long least = LONG_MAX;
  signal(SIGTRAP, count_instruction);
  for (int attempt = 0, found; attempt < 4; ++attempt) {
    MPI_Iprobe(1, 0, host, &found, MPI_STATUS_IGNORE);
    instructions = 0;
    flip_trap_flag();
    MPI_Iprobe(1, 0, host, &found, MPI_STATUS_IGNORE);
    flip_trap_flag();
    if (instructions < least) least = instructions;
  }
  return least;
}

static int limits_read;

int getrlimit(__rlimit_resource_t resource, struct rlimit* limit) {
  ++limits_read;
  return prlimit(0, resource, NULL, limit);
}

static void write_blocking(void) {
  const int threads = entries_in("/proc/self/task");
  MPI_File file = open_scratch(MPI_INFO_NULL);
  limits_read = 0;
  for (int i = 0; i < 200; ++i) OK(MPI_File_write(file, data, 1, MPI_INT, MPI_STATUS_IGNORE));
  CHECK(limits_read < 16);
  view_in_turns(file, MPI_INT, sizeof(int), "native");
  OK(MPI_File_write_all(file, data, 100, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_read_at_all(file, 0, data, 100, MPI_INT, MPI_STATUS_IGNORE));
  CHECK_EQUAL(entries_in("/proc/self/task"), threads);
  OK(MPI_File_close(&file));
}

/* In the end each file has a collective write that waits for rank 1. */
static void open_many(void) {
  enum { kFiles = 200 };
  MPI_File files[kFiles];
  MPI_Request requests[kFiles];
  long cost = 0;
  int threads = 0, descriptors = 0;
  for (int i = 0; i < kFiles; ++i) {
    OK(MPI_File_open(host, "/dev/null", MPI_MODE_WRONLY, MPI_INFO_NULL, &files[i]));
    OK(MPI_File_iwrite(files[i], data, sizeof data, MPI_BYTE, &requests[i]));
    OK(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
    if (i != 0) continue;
    cost = cost_of_a_poll();
    threads = entries_in("/proc/self/task");
    descriptors = entries_in("/proc/self/fd") - 1;
  }
  CHECK_EQUAL(entries_in("/proc/self/task"), threads);
  CHECK_EQUAL(entries_in("/proc/self/fd"), descriptors + kFiles);
  if (rank != 0) MPI_Barrier(host);
  for (int i = 0; i < kFiles; ++i)
    OK(MPI_File_iwrite_all(files[i], data, 1, MPI_INT, &requests[i]));
  if (rank == 0) {
    CHECK(cost_of_a_poll() <= 2 * cost);
    MPI_Barrier(host);
  }
  OK(MPI_Waitall(kFiles, requests, MPI_STATUSES_IGNORE));
  CHECK(entries_in("/proc/self/task") < threads + 8);
  for (int i = 0; i < kFiles; ++i) OK(MPI_File_close(&files[i]));
  CHECK(entries_in("/proc/self/fd") < descriptors);
}

int main(int count, char** arguments) {
  start_file_test();
  if (count == 4) {
    free_a_failing_write(arguments[1], atoi(arguments[2]), strcmp(arguments[3], "close") == 0);
  }
  write_blocking();
  open_many();
  return finish_test();
}
