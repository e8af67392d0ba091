/* Views, file pointers and every way to read and write. ranks: 4 1 3 */
#define _GNU_SOURCE
#include <sys/stat.h>

#include "files.h"

enum { kCells = 96, kTiles = 3, kAll = kCells * kTiles, kHeader = 5, kHole = -1 };
enum { kMostCells = 7000, kMost = kMostCells * kTiles };

/* Every rank draws the same numbers. */
static int draw(int bound) {
  static unsigned state = 2024;
  state = state * 1664525 + 1013904223;
  return (int)(state >> 16) % bound;
}

static MPI_Status move_data(MPI_File file, int way, int writes, int* data, int count,
                            MPI_Datatype type) {
  MPI_Status status;
  MPI_Request request;
  OK(MPI_File_seek(file, 0, MPI_SEEK_SET));
  if (way == 0) {
    OK(writes ? MPI_File_write(file, data, count, type, &status)
              : MPI_File_read_at(file, 0, data, count, type, &status));
  } else if (way == 1) {
    OK(writes ? MPI_File_write_at_all(file, 0, data, count, type, &status)
              : MPI_File_read_all(file, data, count, type, &status));
  } else if (way == 2) {
    OK(writes ? MPI_File_iwrite_all(file, data, count, type, &request)
              : MPI_File_iread_at_all(file, 0, data, count, type, &request));
    OK(MPI_Wait(&request, &status));
  } else if (writes) {
    OK(MPI_File_write_all_begin(file, data, count, type));
    OK(MPI_File_write_all_end(file, data, &status));
  } else {
    OK(MPI_File_read_at_all_begin(file, 0, data, count, type));
    OK(MPI_File_read_at_all_end(file, data, &status));
  }
  return status;
}

/* Gives each cell of a tile to a rank or to none, and returns this rank's filetype. Some stretches
 * are dealt at random, and some in turn. */
static MPI_Datatype deal_cells(int* owners, int cells) {
  static int own[kMostCells];
  int count = 0, block = 0, takers = 0;
  for (int cell = 0; cell < cells; ++cell) {
    if (draw(cells / 4) == 0) block = draw(2) * (1 + draw(9)), takers = ranks + draw(2);
    if (block != 0) {
      owners[cell] = cell / block % takers;
    } else {
      owners[cell] = cell > 0 && draw(2) == 0 ? owners[cell - 1] : draw(ranks + 1);
    }
    if (owners[cell] == rank) own[count++] = cell;
  }
  MPI_Datatype dealt, tile;
  MPI_Type_create_indexed_block(count, 1, own, MPI_INT, &dealt);
  MPI_Type_create_resized(dealt, 0, cells * (MPI_Aint)sizeof(int), &tile);
  MPI_Type_commit(&tile);
  MPI_Type_free(&dealt);
  return tile;
}

static MPI_Info draw_hints(int cells) {
  const char* const choices[] = {"enable", "enable", "automatic", "disable"};
  const int buffer_size = cells + draw(6 * cells);
  MPI_Info hints = striping(buffer_size, 1 + draw(ranks));
  MPI_Info_set(hints, "romio_cb_write", choices[draw(LENGTH(choices))]);
  MPI_Info_set(hints, "romio_cb_read", choices[draw(LENGTH(choices))]);
  return hints;
}

/* A cell that is written holds its own number. The file is then cut short and read back. */
static void test_random_view(MPI_File file, int round) {
  static int owners[kMostCells], whole[kMost], data[2 * kMost], read[2 * kMost];
  const int cells = round % 5 == 4 ? kMostCells : kCells, all = cells * kTiles;
  const int step = 1 + draw(2), end = draw(all + 1);
  int count = 0, before_end = 0;
  MPI_Info hints = draw_hints(cells);
  MPI_Datatype tile = deal_cells(owners, cells), element;
  MPI_Type_create_resized(MPI_INT, 0, step * sizeof(int), &element);
  MPI_Type_commit(&element);
  for (int cell = 0; cell < all; ++cell) {
    if (owners[cell % cells] == rank) data[step * count++] = cell;
    if (cell < end) before_end = count;
  }

  memset(whole, kHole, sizeof whole);
  view_bytes(file);
  if (rank == 0) OK(MPI_File_write_at(file, kHeader, whole, all, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_set_view(file, kHeader, MPI_INT, tile, "native", hints));
  MPI_Status status = move_data(file, round % 4, 1, data, count, element);
  CHECK_EQUAL(count_of(&status, element), count);
  view_bytes(file);
  OK(MPI_File_read_at(file, kHeader, whole, all, MPI_INT, MPI_STATUS_IGNORE));
  for (int cell = 0; cell < all; ++cell) {
    CHECK_EQUAL(whole[cell], owners[cell % cells] == ranks ? kHole : cell);
  }

  OK(MPI_File_set_size(file, kHeader + end * sizeof(int)));
  OK(MPI_File_set_view(file, kHeader, MPI_INT, tile, "native", MPI_INFO_NULL));
  memset(read, kHole, sizeof read);
  status = move_data(file, round / 4 % 4, 0, read, count, element);
  CHECK_EQUAL(count_of(&status, element), before_end);
  for (int i = 0; i < step * count; ++i) {
    CHECK_EQUAL(read[i], i % step == 0 && i / step < before_end ? data[i] : kHole);
  }
  MPI_Offset position, byte;
  OK(MPI_File_seek(file, 0, MPI_SEEK_END));
  OK(MPI_File_get_position(file, &position));
  CHECK_EQUAL(position, before_end);
  for (int i = 0; i < count; i += cells / kCells) {
    OK(MPI_File_get_byte_offset(file, i, &byte));
    CHECK_EQUAL(byte, kHeader + data[step * i] * sizeof(int));
  }
  MPI_Type_free(&tile);
  MPI_Type_free(&element);
  MPI_Info_free(&hints);
}

/* Each rank starts its accesses only when the one before it has returned from starting its own. */
static void test_starts_do_not_wait(void) {
  enum { kAccesses = 3, kCount = 20000 };
  MPI_File file = open_scratch(MPI_INFO_NULL);
  MPI_Request requests[kAccesses];
  static int data[kAccesses][kCount], read[kAccesses][kCount];
  fill_pattern(data, sizeof data, rank);
  view_in_turns(file, MPI_INT, sizeof(int), "native");
  if (rank > 0) MPI_Recv(NULL, 0, MPI_INT, rank - 1, 0, host, MPI_STATUS_IGNORE);
  for (int i = 0; i < kAccesses; ++i) {
    OK(MPI_File_iwrite_all(file, data[i], kCount, MPI_INT, &requests[i]));
  }
  if (rank + 1 < ranks) MPI_Send(NULL, 0, MPI_INT, rank + 1, 0, host);
  for (int i = kAccesses; i-- > 0;) OK(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
  OK(MPI_File_iread_at(file, 0, read, kAccesses * kCount, MPI_INT, &requests[0]));
  OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
  CHECK(has_pattern(read, sizeof read, rank));
  OK(MPI_File_close(&file));
  CHECK(file == MPI_FILE_NULL && access(path, F_OK) != 0);
}

/* Programs that were written for ROMIO leave out the barrier. */
static void test_collective_read_follows_a_late_write(void) {
  MPI_File file = open_scratch(MPI_INFO_NULL);
  int value = 0;
  if (rank == ranks - 1) {
    usleep(5000);
    OK(MPI_File_write_at(file, 0, &ranks, 1, MPI_INT, MPI_STATUS_IGNORE));
  }
  OK(MPI_File_read_at_all(file, 0, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
  CHECK_EQUAL(value, ranks);
  OK(MPI_File_close(&file));
}

/* Large enough to go on in the background, and a freed request is still carried out. */
static void test_overlapped_writes(void) {
  enum { kSize = 100000 };
  MPI_File file = open_scratch(MPI_INFO_NULL);
  MPI_Request requests[2];
  MPI_Status status;
  static char data[2 * kSize], read[2 * kSize];
  fill_pattern(data, sizeof data, rank);
  OK(MPI_File_seek(file, rank * sizeof data, MPI_SEEK_SET));
  OK(MPI_File_iwrite(file, data, kSize, MPI_CHAR, &requests[0]));
  OK(MPI_File_iwrite(file, data + kSize, kSize, MPI_CHAR, &requests[1]));
  OK(MPI_Request_free(&requests[1]));
  for (int done = 0; !done;) OK(MPI_Test(&requests[0], &done, &status));
  CHECK_EQUAL(count_of(&status, MPI_CHAR), kSize);
  OK(MPI_File_sync(file));
  OK(MPI_File_read_at(file, rank * sizeof data, read, sizeof read, MPI_CHAR, &status));
  CHECK(has_pattern(read, sizeof read, rank));
  OK(MPI_File_close(&file));
}

static void test_shared_pointer(void) {
  enum { kRecords = 10 };
  MPI_File file = open_scratch(MPI_INFO_NULL);
  MPI_Offset position;
  MPI_Status status;
  OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "internal", MPI_INFO_NULL));
  /* Rank 0 makes no MPI call until the others have written. */
  const int others = (ranks - 1) * kRecords;
  FILE* watched = fopen(path, "r");
  while (rank == 0 && lseek(fileno(watched), 0, SEEK_END) < others * (int)sizeof(int)) usleep(1000);
  CHECK(fclose(watched) == 0);
  for (int i = 0; i < kRecords; ++i) OK(MPI_File_write_shared(file, &rank, 1, MPI_INT, &status));

  /* Rank r adds r numbers. */
  int* own = allocate(ranks * sizeof(int));
  for (int i = 0; i < rank; ++i) own[i] = rank * (rank - 1) / 2 + i;
  const int ordered = ranks * (ranks - 1) / 2;
  OK(MPI_File_write_ordered(file, own, rank, MPI_INT, &status));
  OK(MPI_File_get_position_shared(file, &position));
  CHECK_EQUAL(position, ranks * kRecords + ordered);
  int number, records = 0;
  for (int i = 0; i < position; ++i) {
    OK(MPI_File_read(file, &number, 1, MPI_INT, &status));
    if (i >= ranks * kRecords) CHECK_EQUAL(number, i - ranks * kRecords);
    records += i < ranks * kRecords && number == rank;
  }
  CHECK_EQUAL(records, kRecords);

  OK(MPI_File_seek_shared(file, -ordered, MPI_SEEK_END));
  OK(MPI_File_read_ordered_begin(file, &number, 1, MPI_INT));
  OK(MPI_File_read_ordered_end(file, &number, &status));
  CHECK_EQUAL(count_of(&status, MPI_INT), rank < ordered);
  if (rank < ordered) CHECK_EQUAL(number, rank);
  free(own);
  OK(MPI_File_close(&file));
}

/* All ranks write the same scattered cells, and a reader never sees a mixture. */
static void test_atomic_mode(void) {
  MPI_File file = open_scratch(MPI_INFO_NULL);
  MPI_Datatype tile;
  int flag, data[kAll];
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &tile);
  MPI_Type_commit(&tile);
  OK(MPI_File_set_view(file, 0, MPI_INT, tile, "native", MPI_INFO_NULL));
  OK(MPI_File_set_atomicity(file, 1));
  OK(MPI_File_get_atomicity(file, &flag));
  CHECK(flag);
  for (int round = 0; round < 10; ++round) {
    for (int i = 0; i < kAll; ++i) data[i] = round * ranks + rank;
    OK((round % 2 ? MPI_File_write_at : MPI_File_write_at_all)(file, 0, data, kAll, MPI_INT,
                                                               MPI_STATUS_IGNORE));
    OK(MPI_File_read_at(file, 0, data, kAll, MPI_INT, MPI_STATUS_IGNORE));
    for (int i = 0; i < kAll; ++i) CHECK_EQUAL(data[i], data[0]);
  }
  MPI_Type_free(&tile);
  OK(MPI_File_close(&file));
}

static void test_sizes_and_appending(void) {
  MPI_File file = open_scratch(MPI_INFO_NULL), appended;
  MPI_Offset own, shared;
  OK(MPI_File_preallocate(file, 100));
  OK(MPI_File_preallocate(file, 10));
  CHECK_EQUAL(size_of(file), 100);
  OK(MPI_File_set_size(file, 40));
  OK(MPI_File_sync(file));
  OK(MPI_File_open(host, path, MPI_MODE_WRONLY | MPI_MODE_APPEND, MPI_INFO_NULL, &appended));
  OK(MPI_File_get_position(appended, &own));
  OK(MPI_File_get_position_shared(appended, &shared));
  CHECK(own == 40 && shared == 40);
  OK(MPI_File_close(&appended));

  const int mode = MPI_MODE_WRONLY | MPI_MODE_APPEND | MPI_MODE_SEQUENTIAL;
  OK(MPI_File_open(host, path, mode, MPI_INFO_NULL, &appended));
  OK(MPI_File_set_view(appended, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native",
                       MPI_INFO_NULL));
  OK(MPI_File_write_ordered(appended, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  CHECK_CLASS(MPI_File_write(appended, &rank, 1, MPI_INT, MPI_STATUS_IGNORE),
              MPI_ERR_UNSUPPORTED_OPERATION);
  OK(MPI_File_close(&appended));
  CHECK_EQUAL(size_of(file), 40 + ranks * sizeof(int));
  OK(MPI_File_close(&file));
}

static void test_far_pieces_leave_the_file_sparse(void) {
  enum { kPieces = 1024, kStep = 60 * 1024 };
  static char data[kPieces];
  MPI_File file = open_scratch(MPI_INFO_NULL);
  MPI_Datatype far;
  struct stat status;
  MPI_Type_vector(kPieces, 1, kStep, MPI_BYTE, &far);
  MPI_Type_commit(&far);
  MPI_File_set_view(file, 0, MPI_BYTE, far, "native", MPI_INFO_NULL);
  if (rank == 0) {
    MPI_File_write(file, data, kPieces, MPI_BYTE, MPI_STATUS_IGNORE);
    CHECK(stat(path, &status) == 0 && status.st_blocks * 512 < status.st_size / 4);
  }
  MPI_Type_free(&far);
  MPI_File_close(&file);
}

static void test_queries(void) {
  MPI_Info hints = striping(1000, ranks + 5), used;
  MPI_File file = open_scratch(hints);
  char text[MPI_MAX_DATAREP_STRING];
  int flag, comparison;
  MPI_Info_set(hints, "cb_buffer_size", "-3");
  OK(MPI_File_set_info(file, hints));
  OK(MPI_File_get_info(file, &used));
  MPI_Info_get(used, "cb_buffer_size", sizeof text - 1, text, &flag);
  CHECK(flag && strcmp(text, "1000") == 0);
  MPI_Info_get(used, "cb_nodes", sizeof text - 1, text, &flag);
  CHECK(flag && strtol(text, NULL, 10) == ranks);

  MPI_Offset displacement;
  MPI_Datatype etype, tile;
  view_in_turns(file, MPI_LONG, 4, "external32");
  OK(MPI_File_get_view(file, &displacement, &etype, &tile, text));
  CHECK(displacement == 0 && etype == MPI_LONG && strcmp(text, "external32") == 0);
  OK(MPI_File_set_view(file, 0, etype, tile, text, MPI_INFO_NULL));
  MPI_Type_free(&tile);

  MPI_Group group, expected;
  OK(MPI_File_get_group(file, &group));
  MPI_Comm_group(host, &expected);
  MPI_Group_compare(group, expected, &comparison);
  CHECK_EQUAL(comparison, MPI_IDENT);
  CHECK(MPI_File_f2c(MPI_File_c2f(file)) == file);
  CHECK(MPI_File_f2c(MPI_File_c2f(MPI_FILE_NULL)) == MPI_FILE_NULL);
  OK(MPI_File_close(&file));
}

int main(void) {
  start_file_test();
  MPI_File file = open_scratch(MPI_INFO_NULL);
  for (int round = 0; round < 32; ++round) test_random_view(file, round);
  OK(MPI_File_close(&file));
  test_starts_do_not_wait();
  test_collective_read_follows_a_late_write();
  test_overlapped_writes();
  test_shared_pointer();
  test_atomic_mode();
  test_sizes_and_appending();
  test_far_pieces_leave_the_file_sparse();
  test_queries();
  return finish_test();
}
