/* Large messages around a ring, between every kind of memory and layout, while either end may be
 * away. ranks: 2 1 5 */
#include <unistd.h>

#include "../check.h"

enum { kRounds = 60, kMostAtOnce = 4, kLargest = 3 << 20, kBlock = 200, kStride = 264 };

/* Every rank draws the same numbers. */
static unsigned draw(unsigned count) {
  static unsigned long long state = 1;
  state = state * 6364136223846793005ULL + 1442695040888963407ULL;
  return (unsigned)(state >> 33) % count;
}

typedef struct {
  int is_given;
  char* memory;
  char* start;
  int blocks;
  int stride;
  MPI_Datatype type;
} Buffer;

static Buffer make_buffer(int blocks) {
  Buffer buffer = {.is_given = (int)draw(2), .blocks = blocks};
  buffer.stride = draw(4) == 0 ? kStride : kBlock;
  const size_t size = (size_t)blocks * buffer.stride + 64;
  if (buffer.is_given) {
    MPI_Alloc_mem((MPI_Aint)size, MPI_INFO_NULL, &buffer.memory);
  } else {
    buffer.memory = allocate(size);
  }
  memset(buffer.memory, 0, size);
  buffer.start = buffer.memory + draw(63);
  MPI_Type_vector(blocks, kBlock, buffer.stride, MPI_BYTE, &buffer.type);
  MPI_Type_commit(&buffer.type);
  return buffer;
}

static void free_buffer(Buffer* buffer) {
  MPI_Type_free(&buffer->type);
  if (buffer->is_given) {
    MPI_Free_mem(buffer->memory);
  } else {
    free(buffer->memory);
  }
}

static void fill(const Buffer* buffer, int seed) {
  for (size_t i = 0; i < (size_t)buffer->blocks; ++i)
    memcpy(buffer->start + i * buffer->stride, pattern_row(i * kPatternRow, seed), kBlock);
}

static void check(const Buffer* buffer, int seed) {
  for (size_t i = 0; i < (size_t)buffer->blocks; ++i) {
    const char* block = buffer->start + i * buffer->stride;
    CHECK(memcmp(block, pattern_row(i * kPatternRow, seed), kBlock) == 0);
    if (buffer->stride != kBlock || i + 1 == (size_t)buffer->blocks) CHECK_EQUAL(block[kBlock], 0);
  }
}

static void perhaps_stay_away(void) {
  if ((int)draw(3 * world_size) == world_rank) usleep(300);
}

static void exchange(int round) {
  const int left = (world_rank + world_size - 1) % world_size;
  const int right = (world_rank + 1) % world_size;
  const int count = 1 + (int)draw(kMostAtOnce);
  const int receives_first = (int)draw(3) != 0;
  Buffer out[kMostAtOnce], in[kMostAtOnce];
  MPI_Request requests[2 * kMostAtOnce];
  for (int i = 0; i < count; ++i) {
    const int blocks = 1 + (int)draw((kLargest / kBlock) >> draw(7));
    out[i] = make_buffer(blocks);
    in[i] = make_buffer(blocks);
    fill(&out[i], round + i + world_rank);
  }
  for (int step = 0; step < 2; ++step) {
    for (int i = 0; i < count; ++i) {
      if (step == receives_first) {
        MPI_Isend(out[i].start, 1, out[i].type, right, 0, MPI_COMM_WORLD, &requests[i]);
      } else {
        MPI_Irecv(in[i].start, 1, in[i].type, left, 0, MPI_COMM_WORLD, &requests[count + i]);
      }
    }
    if (draw(2) == 0) MPI_Barrier(MPI_COMM_WORLD);
    perhaps_stay_away();
  }
  /* A send that is done no longer needs its buffer. */
  for (int done = 0; done < 2 * count; ++done) {
    int i = 0;
    MPI_Waitany(2 * count, requests, &i, MPI_STATUS_IGNORE);
    if (i < count) {
      memset(out[i].start, 0, (size_t)out[i].blocks * out[i].stride);
    } else {
      check(&in[i - count], round + i - count + left);
    }
  }
  for (int i = 0; i < count; ++i) {
    free_buffer(&out[i]);
    free_buffer(&in[i]);
  }
}

int main(void) {
  start_test();
  for (int round = 0; round < kRounds; ++round) exchange(round);
  return finish_test();
}
