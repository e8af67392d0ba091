/* Counts the threads, descriptors, system calls and instructions that files cost. */
#define _GNU_SOURCE
#include <dirent.h>
#include <sys/resource.h>

#include "../files.h"
#include "instructions.h"

static char data[1 << 17];

static int entries_in(const char* name) {
  int count = 0;
  DIR* directory = opendir(name);
  while (readdir(directory) != NULL) ++count;
  closedir(directory);
  return count;
}

static void poll_once(void) {
  int found;
  MPI_Iprobe(1, 0, host, &found, MPI_STATUS_IGNORE);
}

/* The sleep lets the library's timer expire, so that every count includes the work for it. */
static long cost_of_a_poll(void) {
  poll_once();
  usleep(20000);
  return instructions_of(poll_once);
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
    for (int attempt = 0; attempt < 5; ++attempt) {
      const long next = cost_of_a_poll();
      if (next > cost) cost = next;
    }
    threads = entries_in("/proc/self/task");
    descriptors = entries_in("/proc/self/fd") - 1;
  }
  CHECK_EQUAL(entries_in("/proc/self/task"), threads);
  CHECK_EQUAL(entries_in("/proc/self/fd"), descriptors + kFiles);
  if (rank != 0) MPI_Barrier(host);
  for (int i = 0; i < kFiles; ++i) {
    OK(MPI_File_iwrite_all(files[i], data, 1, MPI_INT, &requests[i]));
  }
  if (rank == 0) {
    /* A poll may find messages too. */
    for (int attempt = 0; cost_of_a_poll() > 2 * cost; ++attempt) CHECK(attempt < 20);
    MPI_Barrier(host);
  }
  OK(MPI_Waitall(kFiles, requests, MPI_STATUSES_IGNORE));
  CHECK(entries_in("/proc/self/task") < threads + 8);
  for (int i = 0; i < kFiles; ++i) OK(MPI_File_close(&files[i]));
  CHECK(entries_in("/proc/self/fd") < descriptors);
}

int main(void) {
  start_file_test();
  write_blocking();
  open_many();
  return finish_test();
}
