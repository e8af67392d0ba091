/* Two ranks move more than 2^32 elements in one call, of the kind that the argument names.
 *
 * An array takes little memory: most of it is one tile, mapped again and again. Its contents repeat
 * with the tile, whose size does not divide 2^31, so an offset that wraps lands on other values.
 * Its ends, and the places where 31 and 32 bits run out, have pages of their own. */
#define _GNU_SOURCE
#include <stdint.h>
#include <sys/mman.h>

#include "../files.h"

static const MPI_Count kTile = 1021 * 4096, k2GiB = (MPI_Count)1 << 31, k4GiB = (MPI_Count)1 << 32;
static const MPI_Count kCount = ((MPI_Count)1 << 32) + 12344;

/* Calls `visit` on each tile that has pages of its own, and on one that has not. */
static void for_tiles(unsigned char* array, MPI_Count size, int seed,
                      void (*visit)(unsigned char* tile, size_t size, int seed)) {
  const MPI_Count places[] = {0, kTile, k2GiB, k4GiB};
  for (int i = 0; i < LENGTH(places); ++i) {
    const MPI_Count start = places[i] / kTile * kTile, rest = size - start;
    if (rest > 0) visit(array + start, rest < kTile ? rest : kTile, seed);
  }
}

static void fill_tile(unsigned char* tile, size_t size, int seed) {
  fill_pattern(tile, size, seed);
}

static void check_tile(unsigned char* tile, size_t size, int seed) {
  CHECK(has_pattern(tile, size, seed));
}

static unsigned char* zeroed_array(void) {
  const int tile = memfd_create("tile", 0), access = PROT_READ | PROT_WRITE;
  CHECK_EQUAL(ftruncate(tile, kTile), 0);
  unsigned char* array =
      mmap(NULL, kCount + kTile, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  CHECK(array != MAP_FAILED);
  for (MPI_Count start = kTile; start + kTile <= k4GiB; start += kTile) {
    if (start / kTile == k2GiB / kTile) continue;
    const int flags = MAP_SHARED | MAP_FIXED | MAP_POPULATE;
    CHECK(mmap(array + start, kTile, access, flags, tile, 0) != MAP_FAILED);
  }
  close(tile);
  return array;
}

static unsigned char* filled_array(void) {
  unsigned char* array = zeroed_array();
  for_tiles(array, kCount, 1, fill_tile);
  return array;
}

static void check_array(unsigned char* array, MPI_Count size) {
  for_tiles(array, size, 1, check_tile);
  CHECK_EQUAL(array[size], 0);
}

static unsigned char* filled_at(int root) {
  return world_rank == root ? filled_array() : zeroed_array();
}

static void check_status(const MPI_Status* status, MPI_Count expected) {
  MPI_Count count = 0;
  MPI_Get_count_c(status, MPI_BYTE, &count);
  CHECK_EQUAL(count, expected);
  CHECK_EQUAL(count_of(status, MPI_BYTE), MPI_UNDEFINED);
}

static void send_as(MPI_Count count, MPI_Datatype type) {
  unsigned char* array = filled_at(0);
  MPI_Status status;
  if (world_rank == 0) {
    MPI_Send_c(array, count, type, 1, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv_c(array, count, type, 0, 0, MPI_COMM_WORLD, &status);
    check_status(&status, kCount);
    check_array(array, kCount);
  }
}

static void send(void) { send_as(kCount, MPI_BYTE); }

/* The array's last bytes come first, so the type is not contiguous. */
static void send_derived(void) {
  MPI_Datatype type;
  MPI_Type_indexed_c(2, (MPI_Count[]){100, kCount - 100}, (MPI_Count[]){kCount - 100, 0}, MPI_BYTE,
                     &type);
  MPI_Type_commit(&type);
  send_as(1, type);
}

static void pack(void) {
  if (world_rank != 0) return;
  unsigned char* packed = zeroed_array();
  MPI_Count position = 0;
  MPI_Pack_c(filled_array(), kCount, MPI_BYTE, packed, kCount, &position, MPI_COMM_SELF);
  CHECK_EQUAL(position, kCount);
  check_array(packed, kCount);
}

static void broadcast(void) {
  unsigned char* array = filled_at(1);
  MPI_Bcast_c(array, kCount, MPI_BYTE, 1, MPI_COMM_WORLD);
  check_array(array, kCount);
}

/* Rank 1's block starts past 2^32. */
static void gather(void) {
  const MPI_Count counts[] = {k4GiB + 1, kCount - k4GiB - 1};
  const MPI_Aint starts[] = {0, counts[0]};
  unsigned char* all = zeroed_array();
  MPI_Gatherv_c(filled_array() + starts[world_rank], counts[world_rank], MPI_BYTE, all, counts,
                starts, MPI_BYTE, 1, MPI_COMM_WORLD);
  if (world_rank == 1) check_array(all, kCount);
}

/* Just past 2^31, since a reduction needs real memory for its operands. */
static void reduce(void) {
  const MPI_Count count = k2GiB + 1000;
  unsigned char* array = filled_at(0);
  MPI_Allreduce_c(MPI_IN_PLACE, array, count, MPI_UINT8_T, MPI_BOR, MPI_COMM_WORLD);
  if (world_rank == 1) check_array(array, count);
}

static void access_window(int filled, void (*access)(unsigned char* array, MPI_Win)) {
  unsigned char* array = filled_at(filled);
  MPI_Win win;
  MPI_Win_create_c(array, kCount, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_fence(0, win);
  if (world_rank == 0) access(array, win);
  MPI_Win_fence(0, win);
  MPI_Win_free(&win);
  check_array(array, kCount);
}

static void put_all(unsigned char* array, MPI_Win win) {
  MPI_Put_c(array, kCount, MPI_BYTE, 1, 0, kCount, MPI_BYTE, win);
}

static void get_all(unsigned char* array, MPI_Win win) {
  MPI_Get_c(array, kCount, MPI_BYTE, 1, 0, kCount, MPI_BYTE, win);
}

static void accumulate_all(unsigned char* array, MPI_Win win) {
  MPI_Accumulate_c(array, kCount, MPI_UINT8_T, 1, 0, kCount, MPI_UINT8_T, MPI_BOR, win);
}

static void put(void) { access_window(0, put_all); }
static void get(void) { access_window(1, get_all); }
static void accumulate(void) { access_window(0, accumulate_all); }

/* Just past 2^31 bytes, which is more than Linux moves in one call, and across offset 2^32. */
static void file(void) {
  const MPI_Count count = k2GiB + 1000;
  unsigned char* array = filled_at(0);
  MPI_File scratch = open_scratch(MPI_INFO_NULL);
  MPI_Status status;
  if (world_rank == 0) OK(MPI_File_write_at_c(scratch, k2GiB, array, count, MPI_BYTE, &status));
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK_EQUAL(size_of(scratch), k2GiB + count);
  if (world_rank == 1) {
    OK(MPI_File_read_at_c(scratch, k2GiB, array, kCount, MPI_BYTE, &status));
    check_array(array, count);
  }
  check_status(&status, count);
  OK(MPI_File_close(&scratch));
}

static const struct {
  const char* name;
  void (*run)(void);
} kKinds[] = {
    {"send", send},
    {"send-derived", send_derived},
    {"pack", pack},
    {"broadcast", broadcast},
    {"gather", gather},
    {"reduce", reduce},
    {"put", put},
    {"get", get},
    {"accumulate", accumulate},
    {"file", file},
};

int main(int argc, char** argv) {
  start_file_test();
  CHECK(argc == 2 && world_size == 2);
  for (int i = 0; i < LENGTH(kKinds); ++i) {
    if (strcmp(argv[1], kKinds[i].name) != 0) continue;
    kKinds[i].run();
    return finish_test();
  }
  return 2;
}
