/* Runs in a folder that the hosts mount by NFS, with neighbouring ranks on different hosts. The
 * argument is the server's own path of it, by which rank 0 judges what was written. */
#include <sys/stat.h>

#include "../mpi/files.h"

enum { kLongest = 99000, kMostRanks = 8, kPiece = 300 };
enum { kCreate = MPI_MODE_CREATE | MPI_MODE_RDWR };

static const char* served;
static char own[kLongest], seen[kLongest * kMostRanks];

static MPI_File open_on(MPI_Comm comm, const char* name, int mode) {
  MPI_File file;
  check_equal(class_of(MPI_File_open(comm, name, mode, MPI_INFO_NULL, &file)), MPI_SUCCESS, name,
              "the class of opening", 0);
  return file;
}

static const char* new_name(const char* kind) {
  static int serial;
  snprintf(path, sizeof path, "%s-%d", kind, serial++);
  return path;
}

/* Reads the server's file into `seen`. */
static int held_by_server(const char* name) {
  char whole[512];
  snprintf(whole, sizeof whole, "%s/%s", served, name);
  FILE* held = fopen(whole, "r");
  if (held == NULL) return -1;
  const int size = (int)fread(seen, 1, sizeof seen, held);
  fclose(held);
  return size;
}

/* The file must have the ranks' pieces in turn. */
static void check_server(const char* name, int piece, int turns) {
  MPI_Barrier(host);
  if (rank == 0) {
    check_equal(held_by_server(name), piece * turns * ranks, name, "the server's size of", 0);
    for (int i = 0; i < piece * turns * ranks; ++i) {
      check_equal(seen[i], 'A' + i / piece % ranks, name, "the server's byte", i);
    }
  }
  MPI_Barrier(host);
}

static void exchange_writes(MPI_File file) {
  OK(MPI_File_sync(file));
  MPI_Barrier(host);
  OK(MPI_File_sync(file));
}

enum Way { kAlone, kNonblocking, kAll, kAllNonblocking, kAtomic, kOwnOpening, kWays };

static void write_in_turns(enum Way way, int mode, int piece, int turns) {
  const char* name = new_name("turns");
  MPI_File file = open_on(way == kOwnOpening ? MPI_COMM_SELF : host, name, MPI_MODE_CREATE | mode);
  MPI_Datatype tile;
  MPI_Type_vector(turns, piece, piece * ranks, MPI_BYTE, &tile);
  MPI_Type_commit(&tile);
  /* Each host's aggregator has stripes within the same pages. */
  MPI_Info hints = striping(1000, 2);
  OK(MPI_File_set_view(file, (MPI_Offset)rank * piece, MPI_BYTE, tile, "native", hints));
  MPI_Info_free(&hints);
  MPI_Type_free(&tile);
  OK(MPI_File_set_atomicity(file, way == kAtomic));
  MPI_Barrier(host);

  const int size = piece * turns;
  if (way == kNonblocking || way == kAllNonblocking) {
    MPI_Request request;
    OK((way == kNonblocking ? MPI_File_iwrite : MPI_File_iwrite_all)(file, own, size, MPI_BYTE,
                                                                     &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  } else {
    OK((way == kAll ? MPI_File_write_all : MPI_File_write)(file, own, size, MPI_BYTE,
                                                           MPI_STATUS_IGNORE));
  }
  if (mode == MPI_MODE_RDWR) {
    /* A rank sees its own writes at once, even those that another host made for it. */
    memset(seen, 0, size);
    OK(MPI_File_read_at(file, 0, seen, size, MPI_BYTE, MPI_STATUS_IGNORE));
    CHECK_EQUAL(memcmp(seen, own, size), 0);
  }
  OK(MPI_File_close(&file));
  check_server(name, piece, turns);
}

static void test_neighbours_in_a_page(void) {
  for (enum Way way = kAlone; way < kWays; ++way) {
    for (int writes_only = 0; writes_only < 2; ++writes_only) {
      const int mode = writes_only ? MPI_MODE_WRONLY : MPI_MODE_RDWR;
      write_in_turns(way, mode, 1000, 1);
      write_in_turns(way, mode, kLongest, 1);
      write_in_turns(way, mode, kPiece, 5);
    }
  }
}

/* The last rank writes, and all read by `reader`, first in place and then past the known end. */
static void check_rereading(MPI_File writer, MPI_File reader) {
  for (int value = 1; value <= 6; ++value) {
    const MPI_Offset offset = value <= 3 ? 0 : value * 10;
    int got = 0;
    if (rank == ranks - 1)
      OK(MPI_File_write_at(writer, offset, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_sync(writer));
    MPI_Barrier(host);
    OK(MPI_File_sync(reader));
    OK((value % 2 ? MPI_File_read_at : MPI_File_read_at_all)(reader, offset, &got, 1, MPI_INT,
                                                             MPI_STATUS_IGNORE));
    CHECK_EQUAL(got, value);
    CHECK_EQUAL(size_of(reader), offset + sizeof value);
    MPI_Barrier(host);
  }
}

static void test_sync_barrier_sync(void) {
  MPI_File file = open_on(host, new_name("reread"), kCreate);
  check_rereading(file, file);
  OK(MPI_File_close(&file));

  file = open_on(host, new_name("reread"), kCreate);
  OK(MPI_File_set_size(file, sizeof(int)));
  MPI_File reader = open_on(MPI_COMM_SELF, path, MPI_MODE_RDONLY);
  OK(MPI_File_read(reader, seen, 1, MPI_INT, MPI_STATUS_IGNORE));
  MPI_Barrier(host);
  check_rereading(file, reader);
  OK(MPI_File_close(&reader));
  OK(MPI_File_close(&file));
}

static void test_atomic_mode(void) {
  enum { kPieces = 4, kSize = kPieces * kPiece };
  MPI_File file = open_on(host, new_name("atomic"), kCreate);
  MPI_Datatype tile;
  MPI_Type_vector(kPieces, kPiece, 3000, MPI_BYTE, &tile);
  MPI_Type_commit(&tile);
  OK(MPI_File_set_view(file, 0, MPI_BYTE, tile, "native", MPI_INFO_NULL));
  MPI_Type_free(&tile);
  OK(MPI_File_set_atomicity(file, 1));
  for (int round = 0; round < 10; ++round) {
    OK(MPI_File_write_at(file, 0, own, kSize, MPI_BYTE, MPI_STATUS_IGNORE));
    OK(MPI_File_read_at(file, 0, seen, kSize, MPI_BYTE, MPI_STATUS_IGNORE));
    CHECK_EQUAL(memcmp(seen, seen + 1, kSize - 1), 0);
  }
  OK(MPI_File_close(&file));
}

static void test_shared_pointer_and_appending(void) {
  const char* name = new_name("log");
  MPI_File file = open_on(host, name, MPI_MODE_CREATE | MPI_MODE_WRONLY);
  OK(MPI_File_write_ordered(file, own, kPiece, MPI_BYTE, MPI_STATUS_IGNORE));
  OK(MPI_File_close(&file));
  file = open_on(host, name, MPI_MODE_RDWR | MPI_MODE_APPEND);
  for (int turn = 0; turn < ranks; ++turn) {
    if (turn == rank) OK(MPI_File_write_shared(file, own, kPiece, MPI_BYTE, MPI_STATUS_IGNORE));
    MPI_Barrier(host);
  }
  OK(MPI_File_close(&file));
  for (int turn = 0; turn < ranks; ++turn) {
    if (turn == rank) {
      file = open_on(MPI_COMM_SELF, name, MPI_MODE_WRONLY | MPI_MODE_APPEND);
      OK(MPI_File_write(file, own, kPiece, MPI_BYTE, MPI_STATUS_IGNORE));
      OK(MPI_File_close(&file));
    }
    MPI_Barrier(host);
  }
  check_server(name, kPiece, 3);
}

static void check_size(MPI_File file, int size) {
  MPI_Offset end = -1;
  OK(MPI_File_seek(file, 0, MPI_SEEK_END));
  OK(MPI_File_get_position(file, &end));
  CHECK_EQUAL(end, size);
  CHECK_EQUAL(size_of(file), size);
  if (rank == 0) CHECK_EQUAL(held_by_server(path), size);
  MPI_Barrier(host);
}

static void test_sizes(int mode) {
  MPI_File file = open_on(host, new_name("sized"), MPI_MODE_CREATE | mode);
  check_size(file, 0);
  /* Rank 0's host has last seen the file empty. */
  if (rank == 1) OK(MPI_File_write_at(file, 0, own, 100, MPI_BYTE, MPI_STATUS_IGNORE));
  OK(MPI_File_set_size(file, 0));
  check_size(file, 0);
  OK(MPI_File_set_size(file, 50000));
  check_size(file, 50000);
  if (rank == 1) OK(MPI_File_write_at(file, 60000, own, 10, MPI_BYTE, MPI_STATUS_IGNORE));
  exchange_writes(file);
  OK(MPI_File_preallocate(file, 90000));
  check_size(file, 90000);
  if (rank == 0) CHECK(seen[59999] == 0 && seen[60000] == 'B' && seen[60010] == 0);
  OK(MPI_File_preallocate(file, 10));
  check_size(file, 90000);
  OK(MPI_File_close(&file));
}

/* Leaves every host remembering that there is no such file. */
static const char* look_for(const char* name) {
  for (int i = 0; i < 2; ++i) CHECK(access(name, F_OK) != 0);
  MPI_Barrier(host);
  return name;
}

static void make_alone(int maker, const char* name, int mode) {
  if (rank == maker) {
    MPI_File file = open_on(MPI_COMM_SELF, name, mode);
    OK(MPI_File_write(file, own, kPiece, MPI_BYTE, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
  }
  MPI_Barrier(host);
}

static void check_made_by(int maker, const char* name) {
  MPI_File file = open_on(host, name, MPI_MODE_RDONLY);
  seen[0] = 0;
  OK(MPI_File_read(file, seen, 1, MPI_BYTE, MPI_STATUS_IGNORE));
  check_equal(seen[0], 'A' + maker, name, "the first byte of", 0);
  OK(MPI_File_close(&file));
}

static void fill_together(const char* name, int mode) {
  MPI_File file = open_on(host, name, mode);
  OK(MPI_File_write_ordered(file, own, kPiece, MPI_BYTE, MPI_STATUS_IGNORE));
  OK(MPI_File_close(&file));
  check_server(name, kPiece, 1);
}

static void test_names(int maker) {
  fill_together(look_for(new_name("sought")), kCreate);
  fill_together(look_for(new_name("exclusive")), kCreate | MPI_MODE_EXCL);
  /* Every host remembers the file that is gone. */
  if (rank == maker) OK(MPI_File_delete(path, MPI_INFO_NULL));
  fill_together(path, kCreate | MPI_MODE_EXCL);

  make_alone(maker, look_for(new_name("made")), kCreate);
  check_made_by(maker, path);
  make_alone(1 - maker, path, MPI_MODE_WRONLY);
  check_made_by(1 - maker, path);
  if (rank == maker) CHECK_EQUAL(rename(path, "kept"), 0);
  make_alone(maker, path, kCreate);
  check_made_by(maker, path);

  MPI_File file;
  make_alone(maker, look_for(new_name("taken")), kCreate);
  CHECK_CLASS(MPI_File_open(host, path, kCreate | MPI_MODE_EXCL, MPI_INFO_NULL, &file),
              MPI_ERR_FILE_EXISTS);
  make_alone(maker, look_for(new_name("doomed")), kCreate);
  if (rank == 1 - maker) OK(MPI_File_delete(path, MPI_INFO_NULL));
  CHECK_CLASS(MPI_File_open(host, path, MPI_MODE_RDWR, MPI_INFO_NULL, &file), MPI_ERR_NO_SUCH_FILE);
}

/* A checkpoint's folder is new, and later is set aside for another of the same name. */
static void test_folders(void) {
  look_for("checkpoint");
  if (rank == 0) CHECK_EQUAL(mkdir("checkpoint", 0700), 0);
  make_alone(0, "checkpoint/state", kCreate);
  check_made_by(0, "checkpoint/state");
  if (rank == 0) CHECK(rename("checkpoint", "previous") == 0 && mkdir("checkpoint", 0700) == 0);
  fill_together("checkpoint/state", kCreate);
  if (rank == 0) CHECK_EQUAL(held_by_server("previous/state"), kPiece);
}

int main(int count, char** arguments) {
  start_test();
  CHECK(count == 2 && world_size >= 2 && world_size <= kMostRanks);
  served = arguments[1];
  host = MPI_COMM_WORLD;
  rank = world_rank;
  ranks = world_size;
  memset(own, 'A' + rank, sizeof own);
  test_neighbours_in_a_page();
  test_sync_barrier_sync();
  test_atomic_mode();
  test_shared_pointer_and_appending();
  test_sizes(MPI_MODE_RDWR);
  test_sizes(MPI_MODE_WRONLY);
  test_names(0);
  test_names(1);
  test_folders();
  return finish_test();
}
