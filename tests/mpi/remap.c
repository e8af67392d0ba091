/* A buffer whose pages are exchanged between two messages never delivers old data, though its
 * address stays the same. Each change is made on the sender, and then on the receiver.
 * ranks: 2 */
#define _GNU_SOURCE
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { kSize = 256 * 1024, kPage = 64 * 1024 };
enum { kReadWrite = PROT_READ | PROT_WRITE, kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS };

static int messages;

static char* map(char* address, size_t size, int flags, int file) {
  char* memory = mmap(address, size, kReadWrite, flags | (address ? MAP_FIXED : 0), file, 0);
  CHECK(memory != MAP_FAILED);
  return memory;
}

static char* map_anonymous(void) { return map(NULL, kSize, kAnonymous, -1); }

static void transfer(char* buffer) {
  if (world_rank == 0) {
    fill_pattern(buffer, kSize, ++messages);
    MPI_Send(buffer, kSize, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(buffer, kSize, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(has_pattern(buffer, kSize, ++messages));
  }
}

/* The second message would find a cached registration, and the third a stale one. */
static void transfer_around(void (*change)(char*), char* buffer) {
  for (int rank = 0; rank < 2; ++rank) {
    transfer(buffer);
    transfer(buffer);
    if (world_rank == rank) change(buffer);
    transfer(buffer);
  }
}

static void unmap(char* buffer) {
  CHECK_EQUAL(munmap(buffer, kSize), 0);
  map(buffer, kSize, kAnonymous, -1);
}

static void unmap_without_libc(char* buffer) {
  CHECK_EQUAL(syscall(SYS_munmap, buffer, (size_t)kSize), 0);
  CHECK(syscall(SYS_mmap, buffer, (size_t)kSize, (long)kReadWrite, (long)(kAnonymous | MAP_FIXED),
                -1L, 0L) == (long)buffer);
}

static void map_over(char* buffer) { map(buffer, kSize, kAnonymous, -1); }

static void map_over_a_part(char* buffer) { map(buffer + kPage, kPage, kAnonymous, -1); }

static void move_away(char* buffer) {
  char* elsewhere = map_anonymous();
  CHECK(mremap(buffer, kSize, kSize, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere) == elsewhere);
  map(buffer, kSize, kAnonymous, -1);
}

static void move_other_pages_in(char* buffer) {
  CHECK(mremap(map_anonymous(), kSize, kSize, MREMAP_MAYMOVE | MREMAP_FIXED, buffer) == buffer);
}

static void shrink_and_grow(char* buffer) {
  CHECK(mremap(buffer, kSize, kPage, 0) == buffer);
  CHECK(mremap(buffer, kPage, kSize, 0) == buffer);
}

static void discard(char* buffer) { CHECK_EQUAL(madvise(buffer, kSize, MADV_DONTNEED), 0); }

/* The kernel itself must still be able to fill discarded pages. */
static void discard_and_read_into(char* buffer) {
  discard(buffer);
  FILE* zeros = fopen("/dev/zero", "r");
  CHECK_EQUAL(read(fileno(zeros), buffer, kSize), kSize);
  fclose(zeros);
}

static void free_lazily(char* buffer) {
  CHECK_EQUAL(madvise(buffer, kSize, MADV_FREE), 0);
#ifdef MADV_PAGEOUT
  madvise(buffer, kSize, MADV_PAGEOUT); /* old kernels do not know it */
#endif
}

static void run_a_command(char* buffer) {
  (void)buffer;
  CHECK_EQUAL(system("exit 0"), 0); /* NOLINT(bugprone-command-processor): the call under test */
}

/* The child lives through the next message, and must keep the data that it was born with. */
static void fork_and_transfer(int rank) {
  char* buffer = map_anonymous();
  transfer(buffer);
  int ends[2];
  CHECK_EQUAL(pipe(ends), 0);
  const pid_t child = world_rank == rank ? fork() : -1;
  if (child == 0) {
    char byte = 0;
    close(ends[1]);
    _exit(read(ends[0], &byte, 1) == 0 && has_pattern(buffer, kSize, messages) ? 0 : 1);
  }
  if (world_rank == 1) memset(buffer, 0, kSize);
  transfer(buffer);
  close(ends[0]);
  close(ends[1]);
  if (world_rank != rank) return;
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void lower_and_raise_the_break(char* buffer) {
  CHECK(sbrk(0) == buffer + kSize);
  CHECK_EQUAL(brk(buffer), 0);
  CHECK_EQUAL(brk(buffer + kSize), 0);
}

static char* extend_the_heap(void) {
  /* With this much to spare, malloc leaves the break alone while we use it. */
  mallopt(M_TRIM_THRESHOLD, 64 * kSize);
  void* volatile spare[16];
  for (int i = 0; i < LENGTH(spare); ++i) spare[i] = allocate(kPage);
  for (int i = 0; i < LENGTH(spare); ++i) free(spare[i]);

  const size_t padding = kPage - (size_t)sbrk(0) % kPage;
  char* start = sbrk((long)(padding + kSize));
  CHECK(start != (char*)-1);
  return start + padding;
}

static int file;

/* This takes the pages of every mapping of the file, and no watch on them hears of it. */
static void truncate_the_file(char* buffer) {
  (void)buffer;
  CHECK(ftruncate(file, 0) == 0 && ftruncate(file, kSize) == 0);
}

static void send_from_read_only_memory(void) {
  char* buffer = map_anonymous();
  for (int round = 0; round < 3; ++round) {
    if (world_rank == 1) {
      MPI_Recv(buffer, kSize, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      CHECK(round == 0 ? !buffer[0] && !buffer[kSize - 1] : has_pattern(buffer, kSize, round));
      continue;
    }
    /* At first these are pages that were never written. */
    if (round > 0) fill_pattern(buffer, kSize, round);
    CHECK_EQUAL(mprotect(buffer, kSize, PROT_READ), 0);
    MPI_Send(buffer, kSize, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    CHECK_EQUAL(mprotect(buffer, kSize, kReadWrite), 0);
  }
}

int main(void) {
  static void (*const changes[])(char*) = {unmap,
                                           unmap_without_libc,
                                           map_over,
                                           map_over_a_part,
                                           move_away,
                                           move_other_pages_in,
                                           shrink_and_grow,
                                           discard,
                                           discard_and_read_into,
                                           free_lazily,
                                           run_a_command};
  start_test();
  for (int i = 0; i < LENGTH(changes); ++i) transfer_around(changes[i], map_anonymous());
  transfer_around(lower_and_raise_the_break, extend_the_heap());
  for (int rank = 0; rank < 2; ++rank) fork_and_transfer(rank);

  file = memfd_create("remap", 0);
  truncate_the_file(NULL);
  transfer_around(truncate_the_file, map(NULL, kSize, MAP_SHARED, file));
  transfer_around(truncate_the_file, map(NULL, kSize, MAP_PRIVATE, file));
  send_from_read_only_memory();

  for (int i = 0; i < 4; ++i) {
    char* buffer = allocate(kSize);
    transfer(buffer);
    free(buffer);
  }
  return finish_test();
}
