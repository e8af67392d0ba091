/* Missing files, full disks, short writes and wrong arguments. ranks: 3 1 */
#define _GNU_SOURCE
#include <sys/resource.h>

#include "files.h"

enum { kCount = 500 };
static int data[kCount];

static int open_class(const char* name, int mode) {
  MPI_File file;
  const int code = MPI_File_open(host, name, mode, MPI_INFO_NULL, &file);
  CHECK(file == MPI_FILE_NULL);
  return class_of(code);
}

static void test_opening(void) {
  CHECK_EQUAL(open_class(path, MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
  CHECK_EQUAL(open_class("/", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE);
  CHECK_EQUAL(open_class(path, MPI_MODE_CREATE), MPI_ERR_AMODE);
  CHECK_EQUAL(open_class(path, MPI_MODE_RDONLY | MPI_MODE_CREATE), MPI_ERR_AMODE);
  CHECK_EQUAL(open_class(path, MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL), MPI_ERR_AMODE);
  CHECK_EQUAL(open_class(path, MPI_MODE_RDWR | 1 << 20), MPI_ERR_AMODE);
  CHECK_CLASS(MPI_File_delete(path, MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);

  MPI_File file = open_scratch(MPI_INFO_NULL), other;
  CHECK_EQUAL(open_class(path, MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL),
              MPI_ERR_FILE_EXISTS);
  CHECK_EQUAL(open_class(rank == ranks - 1 ? "" : path, MPI_MODE_RDWR), MPI_ERR_NO_SUCH_FILE);
  if (ranks > 1) {
    CHECK_EQUAL(open_class(path, rank == 1 ? MPI_MODE_RDWR : MPI_MODE_RDONLY), MPI_ERR_NOT_SAME);
    CHECK_CLASS(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME);
  }
  OK(MPI_File_open(host, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &other));
  CHECK_CLASS(MPI_File_write_all(other, data, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_READ_ONLY);
  OK(MPI_File_close(&other));
  OK(MPI_File_open(host, path, MPI_MODE_WRONLY, MPI_INFO_NULL, &other));
  CHECK_CLASS(MPI_File_read(other, data, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ACCESS);
  OK(MPI_File_close(&other));

  MPI_File stale = file;
  OK(MPI_File_close(&file));
  CHECK_CLASS(MPI_File_sync(stale), MPI_ERR_FILE);
  CHECK_CLASS(MPI_File_close(&file), MPI_ERR_FILE);
}

static void test_prefixes(void) {
  const char* const prefixes[] = {"ufs:", "nfs:", "lustre:", "GPFS:"};
  char name[sizeof path + 16];
  MPI_File file;
  for (int i = 0; i < LENGTH(prefixes); ++i) {
    snprintf(name, sizeof name, "%s%s", prefixes[i], path);
    const int doomed = i % 2 * MPI_MODE_DELETE_ON_CLOSE;
    OK(MPI_File_open(host, name, MPI_MODE_WRONLY | MPI_MODE_CREATE | doomed, MPI_INFO_NULL, &file));
    CHECK_EQUAL(access(path, F_OK), 0);
    OK(MPI_File_close(&file));
    if (rank == 0 && !doomed) OK(MPI_File_delete(name, MPI_INFO_NULL));
    if (rank == 0) CHECK(access(path, F_OK) != 0);
  }
  snprintf(name, sizeof name, "other:%s", path);
  CHECK_EQUAL(open_class(name, MPI_MODE_WRONLY | MPI_MODE_CREATE), MPI_ERR_NO_SUCH_FILE);
  snprintf(name, sizeof name, "%s-ufs:12:30", path);
  OK(MPI_File_open(host, name, MPI_MODE_WRONLY | MPI_MODE_CREATE, MPI_INFO_NULL, &file));
  OK(MPI_File_close(&file));
  if (rank == 0) CHECK_EQUAL(unlink(name), 0);
}

static void test_full_disk(void) {
  MPI_File file;
  MPI_Status status;
  MPI_Request request;
  OK(MPI_File_open(host, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
  CHECK_CLASS(MPI_File_write(file, data, kCount, MPI_INT, &status), MPI_ERR_NO_SPACE);
  CHECK_EQUAL(count_of(&status, MPI_INT), 0);
  OK(MPI_File_iwrite(file, data, kCount, MPI_INT, &request));
  CHECK_CLASS(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE);
  /* A failure that the program has been told of is not fatal when it frees the request. */
  int done = 0;
  OK(MPI_File_iwrite(file, data, kCount, MPI_INT, &request));
  CHECK_CLASS(MPI_Request_get_status(request, &done, &status), MPI_ERR_NO_SPACE);
  OK(MPI_Request_free(&request));
  static char large[1 << 20];
  OK(MPI_File_iwrite_shared(file, large, sizeof large, MPI_CHAR, &request));
  CHECK_CLASS(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE);
  CHECK_CLASS(MPI_File_write_ordered(file, data, rank == ranks - 1, MPI_INT, &status),
              MPI_ERR_NO_SPACE);

  /* Only the aggregator touches the file. */
  view_in_turns(file, MPI_INT, sizeof(int), "native");
  CHECK_CLASS(MPI_File_write_all(file, data, kCount, MPI_INT, &status), MPI_ERR_NO_SPACE);
  OK(MPI_File_iwrite_all(file, data, kCount, MPI_INT, &request));
  CHECK_CLASS(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE);
  CHECK_EQUAL(count_of(&status, MPI_INT), 0);
  OK(MPI_File_close(&file));
}

/* The last rank's writes stop in the middle, where the system would end it with SIGXFSZ. */
static void test_short_write(void) {
  MPI_Info hints = striping(256, ranks);
  MPI_File file = open_scratch(hints);
  struct rlimit usual;
  CHECK(getrlimit(RLIMIT_FSIZE, &usual) == 0);
  const struct rlimit low = {sizeof data / 2 + 1, usual.rlim_max};
  if (rank == ranks - 1) CHECK(setrlimit(RLIMIT_FSIZE, &low) == 0);
  const int alone = MPI_File_write_at(file, 0, data, kCount, MPI_INT, MPI_STATUS_IGNORE);
  view_in_turns(file, MPI_INT, sizeof(int), "native");
  const int together = MPI_File_write_all(file, data, kCount, MPI_INT, MPI_STATUS_IGNORE);
  if (rank == 0) CHECK(setrlimit(RLIMIT_FSIZE, &low) == 0);
  const int resized = MPI_File_set_size(file, 1 << 20);
  const int allocated = MPI_File_preallocate(file, 1 << 20);
  CHECK(setrlimit(RLIMIT_FSIZE, &usual) == 0);
  CHECK_CLASS(resized, MPI_ERR_IO);
  CHECK_CLASS(allocated, MPI_ERR_IO);
  CHECK_CLASS(alone, rank == ranks - 1 ? MPI_ERR_IO : MPI_SUCCESS);
  CHECK_CLASS(together, MPI_ERR_IO);
  OK(MPI_File_write_all(file, data, kCount, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_close(&file));
  MPI_Info_free(&hints);
}

/* Of a filetype with three integers at `first` and one at `second`. */
static int view_class(MPI_File file, int first, int second) {
  MPI_Datatype tile;
  MPI_Type_indexed(2, (int[]){3, 1}, (int[]){first, second}, MPI_INT, &tile);
  MPI_Type_commit(&tile);
  const int code = MPI_File_set_view(file, 0, MPI_INT, tile, "native", MPI_INFO_NULL);
  MPI_Type_free(&tile);
  return class_of(code);
}

static void test_arguments(void) {
  MPI_File file = open_scratch(MPI_INFO_NULL);
  MPI_Status status;
  CHECK_EQUAL(view_class(file, -2, 2), MPI_ERR_IO);
  CHECK_EQUAL(view_class(file, 3, 0), MPI_ERR_IO);
  CHECK_EQUAL(view_class(file, 0, rank == 0 ? 1 : 4), MPI_ERR_IO);
  CHECK_CLASS(MPI_File_set_view(file, -5, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_ARG);
  CHECK_CLASS(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL),
              MPI_ERR_TYPE);
  CHECK_CLASS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "other", MPI_INFO_NULL),
              MPI_ERR_UNSUPPORTED_DATAREP);
  CHECK_EQUAL(view_class(file, 0, 4), MPI_SUCCESS);

  CHECK_CLASS(MPI_File_write(file, data, 3, MPI_BYTE, &status), MPI_ERR_TYPE);
  CHECK_CLASS(MPI_File_write(file, data, -1, MPI_INT, &status), MPI_ERR_COUNT);
  CHECK_CLASS(MPI_File_write(file, NULL, 1, MPI_INT, &status), MPI_ERR_BUFFER);
  CHECK_CLASS(MPI_File_write_at(file, (MPI_Offset)1 << 62, data, 1, MPI_INT, &status), MPI_ERR_ARG);
  CHECK_CLASS(MPI_File_write_at_all(file, rank - 1, data, 1, MPI_INT, &status), MPI_ERR_ARG);
  CHECK_EQUAL(size_of(file), 0);
  CHECK_CLASS(MPI_File_seek(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG);
  CHECK_CLASS(MPI_File_seek(file, 0, -77), MPI_ERR_ARG);
  CHECK_CLASS(MPI_File_seek_shared(file, -1, MPI_SEEK_END), MPI_ERR_ARG);
  CHECK_CLASS(MPI_File_preallocate(file, -1), MPI_ERR_ARG);

  CHECK_CLASS(MPI_File_read_all_end(file, data, &status), MPI_ERR_IO);
  OK(MPI_File_read_all_begin(file, data, 1, MPI_INT));
  CHECK_CLASS(MPI_File_read_all_begin(file, data, 1, MPI_INT), MPI_ERR_IO);
  OK(MPI_File_read_all_end(file, data, &status));
  OK(MPI_File_close(&file));
}

static MPI_File handled_file;
static int handled_class;

static void note_error(MPI_File* file, int* code, ...) {
  handled_file = *file;
  handled_class = class_of(*code);
}

static void test_handlers(void) {
  MPI_Errhandler handler;
  OK(MPI_File_get_errhandler(MPI_FILE_NULL, &handler));
  CHECK(handler == MPI_ERRORS_RETURN);
  OK(MPI_File_create_errhandler(note_error, &handler));
  OK(MPI_File_set_errhandler(MPI_FILE_NULL, handler));
  MPI_Errhandler_free(&handler);
  open_class(path, MPI_MODE_RDONLY);
  CHECK(handled_file == MPI_FILE_NULL && handled_class == MPI_ERR_NO_SUCH_FILE);

  MPI_File file = open_scratch(MPI_INFO_NULL);
  OK(MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL));
  MPI_File_seek(file, -1, MPI_SEEK_SET);
  CHECK(handled_file == file && handled_class == MPI_ERR_ARG);
  OK(MPI_File_call_errhandler(file, MPI_ERR_QUOTA));
  CHECK_EQUAL(handled_class, MPI_ERR_QUOTA);
  OK(MPI_File_close(&file));
}

/* The communicators keep their fatal handlers: these errors are the files'. */
int main(void) {
  start_file_test();
  test_opening();
  test_prefixes();
  test_full_disk();
  test_short_write();
  test_arguments();
  test_handlers();
  return finish_test();
}
