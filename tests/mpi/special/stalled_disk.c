/* Replaces the C library's calls on files whose names hold "stalled", to play a slow or odd disk.
 * The argument names the scene. Files go in the working directory. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "../files.h"
#include "../threads/threaded.h"

enum { kSmall = 8, kLarge = 100000 };
static int data[kLarge];

static void do_nothing(const char* call) { (void)call; }

static void (*stall)(const char* call) = do_nothing;
static atomic_int disk = -1;
static int ignores_locks, tears_writes;

static void by_name(const char* name, const char* call) {
  if (strstr(name, "stalled") != NULL) stall(call);
}

static int by_descriptor(int fd, const char* call) {
  if (fd == disk) stall(call);
  return fd == disk;
}

int open(const char* name, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int permissions = va_arg(rest, int);
  va_end(rest);
  by_name(name, "open");
  const int fd = (int)syscall(SYS_openat, AT_FDCWD, name, flags, permissions);
  if (strstr(name, "stalled") != NULL) disk = fd;
  return fd;
}

int fcntl(int fd, int command, ...) {
  va_list rest;
  va_start(rest, command);
  struct flock* lock = va_arg(rest, struct flock*);
  va_end(rest);
  const int locks = command == F_OFD_SETLK || command == F_OFD_SETLKW;
  if (by_descriptor(fd, "fcntl") && ignores_locks && locks) return 0;
  return (int)syscall(SYS_fcntl, fd, command, lock);
}

int close(int fd) {
  if (by_descriptor(fd, "close")) disk = -1;
  return (int)syscall(SYS_close, fd);
}

ssize_t pwrite(int fd, const void* from, size_t size, off_t offset) {
  if (by_descriptor(fd, "pwrite") && tears_writes) size = sizeof(int);
  return syscall(SYS_pwrite64, fd, from, size, offset);
}

ssize_t pread(int fd, void* to, size_t size, off_t offset) {
  by_descriptor(fd, "pread");
  return syscall(SYS_pread64, fd, to, size, offset);
}

off_t lseek(int fd, off_t offset, int whence) {
  by_descriptor(fd, "lseek");
  return syscall(SYS_lseek, fd, offset, whence);
}

int ftruncate(int fd, off_t size) {
  by_descriptor(fd, "ftruncate");
  return (int)syscall(SYS_ftruncate, fd, size);
}

int fallocate(int fd, int mode, off_t offset, off_t size) {
  by_descriptor(fd, "fallocate");
  return (int)syscall(SYS_fallocate, fd, mode, offset, size);
}

int fdatasync(int fd) {
  by_descriptor(fd, "fdatasync");
  return (int)syscall(SYS_fdatasync, fd);
}

int stat(const char* name, struct stat* status) {
  if (strcmp(name, "./") == 0) stall("stat");
  return fstatat(AT_FDCWD, name, status, 0);
}

int unlink(const char* name) {
  by_name(name, "unlink");
  return (int)syscall(SYS_unlinkat, AT_FDCWD, name, 0);
}

static void await(const atomic_int* counter, int least, const char* call) {
  for (int naps = 0; *counter < least; ++naps) {
    check_equal(naps > 100000, 0, call, "the library was held up by", 0);
    usleep(200);
  }
}

/* Each call stalls until someone else has had an answer from this process's library. */
static struct { atomic_int stalls, answers, over; } * board;
static char calls_seen[4096];

static void stall_until_answered(const char* call) {
  const size_t length = strlen(calls_seen);
  if (strstr(calls_seen, call) == NULL) snprintf(calls_seen + length, 32, "%s ", call);
  await(&board->answers, ++board->stalls, call);
}

static void* keep_asking(void* file) {
  while (!board->over) {
    const int stalls = board->stalls;
    MPI_Offset position;
    if (stalls == board->answers) usleep(200);
    if (stalls != board->answers) OK(MPI_File_get_position_shared(*(MPI_File*)file, &position));
    board->answers = stalls;
  }
  return NULL;
}

static void access_in_every_way(MPI_File file, int count) {
  MPI_Request request;
  OK(MPI_File_write_at(file, 0, data, 2, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_read_at(file, 0, data, 2, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_write_at_all(file, 0, data, count, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_read_at_all(file, 0, data, count, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_iwrite_at_all(file, 0, data, count, MPI_INT, &request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  OK(MPI_File_iread_at_all(file, 0, data, count, MPI_INT, &request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static void use_every_call(void) {
  MPI_File file;
  MPI_Request request;
  OK(MPI_File_open(host, "stalled", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_APPEND,
                   MPI_INFO_NULL, &file));
  OK(MPI_File_preallocate(file, 100));
  OK(MPI_File_set_size(file, 50));
  OK(MPI_File_seek(file, 0, MPI_SEEK_END));
  CHECK_EQUAL(size_of(file), 50);
  OK(MPI_File_seek_shared(file, 0, MPI_SEEK_END));
  OK(MPI_File_write_ordered(file, data, kSmall, MPI_INT, MPI_STATUS_IGNORE));
  for (int count = kSmall; count <= kLarge; count += kLarge - kSmall) {
    OK(MPI_File_iwrite_shared(file, data, count, MPI_INT, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_File_iread(file, data, count, MPI_INT, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  }
  OK(MPI_File_set_atomicity(file, 1));
  access_in_every_way(file, kSmall);
  OK(MPI_File_set_atomicity(file, 0));
  view_in_turns(file, MPI_INT, sizeof(int), "native");
  access_in_every_way(file, kSmall);
  OK(MPI_File_sync(file));
  OK(MPI_File_close(&file));
  if (rank == 0) OK(MPI_File_delete("stalled", MPI_INFO_NULL));
}

static int convert(void* memory, MPI_Datatype type, int count, void* stored, MPI_Offset position,
                   void* state) {
  (void)memory, (void)type, (void)position, (void)state;
  memset(stored, 0, count * sizeof(int));
  stall("convert");
  return MPI_SUCCESS;
}

static int extent_of(MPI_Datatype type, MPI_Aint* extent, void* state) {
  (void)type, (void)state;
  *extent = sizeof(int);
  stall("extent");
  return MPI_SUCCESS;
}

static void use_callbacks(void) {
  snprintf(path, sizeof path, "converted");
  MPI_File file = open_scratch(MPI_INFO_NULL);
  OK(MPI_Register_datarep("slow", convert, convert, extent_of, NULL));
  view_in_turns(file, MPI_INT, sizeof(int), "slow");
  access_in_every_way(file, kSmall);
  OK(MPI_File_close(&file));
}

/* Ranks 0 and 1 use the file, and rank 0's disk stalls. Meanwhile another thread of that rank's
 * calls the library, or else rank 2 needs its service thread. */
static void stall_every_call(int with_thread) {
  const int fd = open("board", O_CREAT | O_RDWR, 0600);
  CHECK_EQUAL(ftruncate(fd, sizeof *board), 0);
  board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  MPI_File other;
  OK(MPI_File_open(MPI_COMM_WORLD, "/dev/null", MPI_MODE_RDONLY, MPI_INFO_NULL, &other));
  MPI_Comm_split(MPI_COMM_WORLD, world_rank == 2, 0, &host);
  ranks = 2;
  pthread_t thread;
  if (rank == 0) stall = stall_until_answered;
  if (rank == 0 && with_thread) CHECK_EQUAL(pthread_create(&thread, NULL, keep_asking, &other), 0);
  if (rank == 2 && !with_thread) keep_asking(&other);
  if (rank != 2) use_every_call();
  if (rank != 2 && with_thread) use_callbacks();
  if (rank == 0) {
    board->over = 1;
    if (with_thread) pthread_join(thread, NULL);
    puts(calls_seen);
  }
  OK(MPI_File_close(&other));
}

static atomic_int released;

static void stall_until_released(const char* call) { await(&released, 1, call); }

static void leave_writes_stalled(void) {
  MPI_File file, other;
  MPI_Request requests[3];
  const int mode = MPI_MODE_CREATE | MPI_MODE_WRONLY;
  OK(MPI_File_open(host, "stalled", mode, MPI_INFO_NULL, &file));
  OK(MPI_File_open(host, "sound", mode, MPI_INFO_NULL, &other));
  stall = stall_until_released;
  OK(MPI_File_iwrite_all(file, data, kSmall, MPI_INT, &requests[0]));
  OK(MPI_File_iwrite(file, data, kLarge, MPI_INT, &requests[1]));
  OK(MPI_File_iwrite(other, data, kLarge, MPI_INT, &requests[2]));
  int first = -1;
  OK(MPI_Waitany(3, requests, &first, MPI_STATUS_IGNORE));
  CHECK_EQUAL(first, 2);
  OK(MPI_File_close(&other));
  released = 1;
  OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  OK(MPI_File_close(&file));
}

static void dawdle(const char* call) {
  (void)call;
  usleep(tears_writes ? 100 : 50000);
}

/* The caller looks at the file. */
static void end_with_writes_in_flight(int closes) {
  MPI_File file;
  MPI_Request request;
  OK(MPI_File_open(host, "stalled", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
  stall = dawdle;
  memset(data, 'x', sizeof data);
  for (int i = 0; i < 4; ++i) {
    const MPI_Offset offset = (MPI_Offset)sizeof data * (i * ranks + rank);
    OK((i % 2 ? MPI_File_iwrite_at_all : MPI_File_iwrite_at)(file, offset, data, kLarge, MPI_INT,
                                                             &request));
    OK(MPI_Request_free(&request));
  }
  if (closes) OK(MPI_File_close(&file));
}

static MPI_File contended;

static void overwrite(int writer, int collectively) {
  int own[kSmall], seen[kSmall];
  for (int i = 0; i < kSmall; ++i) own[i] = writer + 1;
  for (int round = 0; round < 8; ++round) {
    MPI_Request request;
    if (round % 2 == 0) {
      OK(MPI_File_write_at(contended, 0, own, kSmall, MPI_INT, MPI_STATUS_IGNORE));
    } else {
      OK((collectively ? MPI_File_iwrite_at_all : MPI_File_iwrite_at)(contended, 0, own, kSmall,
                                                                      MPI_INT, &request));
      OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    OK(MPI_File_read_at(contended, 0, seen, kSmall, MPI_INT, MPI_STATUS_IGNORE));
    for (int i = 1; i < kSmall; ++i) CHECK_EQUAL(seen[i], seen[0]);
  }
}

static void overwrite_in_thread(int thread) { overwrite(rank * kThreads + thread, 0); }

static void tear_atomic_writes(int program_locks) {
  snprintf(path, sizeof path, "stalled");
  contended = open_scratch(MPI_INFO_NULL);
  if (program_locks && rank == 0) CHECK_EQUAL(lockf(openat(AT_FDCWD, path, O_RDWR), F_LOCK, 0), 0);
  stall = dawdle;
  tears_writes = 1;
  OK(MPI_File_set_atomicity(contended, 1));
  in_threads(overwrite_in_thread);
  overwrite(rank, 1);
  OK(MPI_File_close(&contended));
}

int main(int count, char** arguments) {
  CHECK_EQUAL(count, 2);
  const char* scene = arguments[1];
  const int threaded = strcmp(scene, "threads") == 0 || strstr(scene, "locks") != NULL;
  threaded ? start_thread_test() : start_test();
  host = MPI_COMM_WORLD;
  rank = world_rank;
  ranks = world_size;
  ignores_locks = strcmp(scene, "idle-locks") == 0;
  if (strstr(scene, "locks") != NULL) {
    tear_atomic_writes(strcmp(scene, "own-locks") == 0);
  } else if (threaded || strcmp(scene, "service") == 0) {
    stall_every_call(threaded);
  } else if (strcmp(scene, "background") == 0) {
    leave_writes_stalled();
  } else {
    end_with_writes_in_flight(strcmp(scene, "close") == 0);
  }
  return finish_test();
}
