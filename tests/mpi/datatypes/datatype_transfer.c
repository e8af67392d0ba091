/* Derived datatypes in messages, short and long, round a ring of ranks.
 * ranks: 2 1 */
#include <stddef.h>

#include "../check.h"

static int previous;

static MPI_Datatype committed(MPI_Datatype type) {
  MPI_Type_commit(&type);
  return type;
}

static MPI_Status pass_on(const void* out, int out_count, MPI_Datatype out_type, void* in,
                          int in_count, MPI_Datatype in_type) {
  MPI_Status status;
  MPI_Sendrecv(out, out_count, out_type, (world_rank + 1) % world_size, 0, in, in_count, in_type,
               previous, 0, MPI_COMM_WORLD, &status);
  return status;
}

static int* numbered(int count) {
  int* numbers = allocate(count * sizeof(int));
  for (int i = 0; i < count; ++i) numbers[i] = i + world_rank;
  return numbers;
}

/* Rows go out; columns come in. */
static void test_transpose(int side) {
  MPI_Datatype column, narrow;
  MPI_Type_vector(side, 1, side, MPI_INT, &column);
  MPI_Type_create_resized(column, 0, sizeof(int), &narrow);
  MPI_Type_free(&column);
  int* out = numbered(side * side);
  int* in = allocate(sizeof(int) * side * side);
  pass_on(out, side * side, MPI_INT, in, side, committed(narrow));
  for (int i = 0; i < side * side; ++i) CHECK_EQUAL(in[i], i % side * side + i / side + previous);
  MPI_Type_free(&narrow);
  free(out);
  free(in);
}

/* Runs of 12 and of 20 bytes, which no fragment's size is a multiple of, and a negative stride. */
static void test_both_sides(int runs) {
  MPI_Datatype backwards, forwards;
  MPI_Type_vector(5 * runs, 3, -4, MPI_INT, &backwards);
  MPI_Type_create_hvector(3 * runs, 5, 6 * sizeof(int), MPI_INT, &forwards);
  MPI_Type_commit(&backwards);
  MPI_Type_commit(&forwards);
  int* out = numbered(20 * runs);
  int* in = allocate(18 * sizeof(int) * runs);
  const int last = 20 * runs - 4;
  pass_on(out + last, 1, backwards, in, 1, forwards);
  for (int i = 0; i < 15 * runs; ++i) {
    CHECK_EQUAL(in[i / 5 * 6 + i % 5], last - i / 3 * 4 + i % 3 + previous);
    CHECK_EQUAL(in[i / 5 * 6 + 5], 0);
  }
  MPI_Type_free(&backwards);
  MPI_Type_free(&forwards);
  free(out);
  free(in);
}

typedef struct {
  char kind;
  double position[2];
  short charge;
} Particle;

static MPI_Datatype particle_type(void) {
  MPI_Datatype type;
  MPI_Type_create_struct(3, (int[]){1, 2, 1},
                         (MPI_Aint[]){offsetof(Particle, kind), offsetof(Particle, position),
                                      offsetof(Particle, charge)},
                         (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_SHORT}, &type);
  return committed(type);
}

static void test_structs_and_packing(void) {
  MPI_Datatype type = particle_type();
  const Particle out[2] = {{'a', {1, 2}, 3}, {'b', {4, 5 + world_rank}, 6}};
  Particle in[2] = {0};
  char packed[100];
  int size, position = 0;
  MPI_Pack_size(2, type, MPI_COMM_WORLD, &size);
  CHECK(size <= (int)sizeof packed);

  MPI_Status status = pass_on(out, 2, type, packed, size, MPI_PACKED);
  MPI_Get_count(&status, MPI_PACKED, &size);
  MPI_Unpack(packed, size, &position, in, 2, type, MPI_COMM_WORLD);
  CHECK_EQUAL(position, size);
  CHECK(in[1].kind == 'b' && in[1].position[1] == 5 + previous && in[1].charge == 6);

  /* One particle and a half. */
  position = 0;
  MPI_Pack(&out[1], 1, type, packed, sizeof packed, &position, MPI_COMM_WORLD);
  MPI_Pack(&out[0].kind, 1, MPI_CHAR, packed, sizeof packed, &position, MPI_COMM_WORLD);
  MPI_Pack(out[0].position, 1, MPI_DOUBLE, packed, sizeof packed, &position, MPI_COMM_WORLD);
  status = pass_on(packed, position, MPI_PACKED, in, 2, type);
  CHECK(in[0].kind == 'b' && in[1].kind == 'a' && in[1].position[0] == 1 && in[1].charge == 6);
  int count;
  MPI_Get_count(&status, type, &count);
  CHECK_EQUAL(count, MPI_UNDEFINED);
  MPI_Get_elements(&status, type, &count);
  CHECK_EQUAL(count, 6);
  MPI_Type_free(&type);
}

static void test_bottom(void) {
  static int far;
  int near = 0;
  MPI_Aint addresses[2];
  MPI_Get_address(&near, &addresses[0]);
  MPI_Get_address(&far, &addresses[1]);
  MPI_Datatype type;
  MPI_Type_create_hindexed_block(2, 1, addresses, MPI_INT, &type);
  pass_on((int[]){7, world_rank}, 2, MPI_INT, MPI_BOTTOM, 1, committed(type));
  CHECK(near == 7 && far == previous);
  MPI_Bcast(MPI_BOTTOM, 1, type, 0, MPI_COMM_WORLD);
  CHECK_EQUAL(far, world_size - 1);
  MPI_Type_free(&type);
}

static void check_selects(MPI_Datatype type, const int* expected, int count) {
  int* out = numbered(64);
  int in[64];
  pass_on(out, 1, committed(type), in, count, MPI_INT);
  for (int i = 0; i < count; ++i) CHECK_EQUAL(in[i], expected[i] + previous);
  MPI_Type_free(&type);
  free(out);
}

static void test_selections(void) {
  MPI_Datatype type;
  MPI_Type_indexed(3, (int[]){2, 0, 1}, (int[]){5, 60, 1}, MPI_INT, &type);
  check_selects(type, (int[]){5, 6, 1}, 3);
  MPI_Type_create_hindexed(1, (int[]){2}, (MPI_Aint[]){3 * sizeof(int)}, MPI_INT, &type);
  check_selects(type, (int[]){3, 4}, 2);
  MPI_Type_create_indexed_block(2, 2, (int[]){8, 2}, MPI_INT, &type);
  check_selects(type, (int[]){8, 9, 2, 3}, 4);

  const int sizes[] = {4, 5}, subsizes[] = {2, 2}, starts[] = {1, 3};
  MPI_Type_create_subarray(2, sizes, subsizes, starts, MPI_ORDER_C, MPI_INT, &type);
  check_selects(type, (int[]){8, 9, 13, 14}, 4);
  MPI_Type_create_subarray(2, sizes, subsizes, starts, MPI_ORDER_FORTRAN, MPI_INT, &type);
  check_selects(type, (int[]){13, 14, 17, 18}, 4);
  /* Rows 2 and 3; columns 0, 1 and 4. */
  MPI_Type_create_darray(4, 2, 2, sizes, (int[]){MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC},
                         (int[]){MPI_DISTRIBUTE_DFLT_DARG, 2}, (int[]){2, 2}, MPI_ORDER_C, MPI_INT,
                         &type);
  check_selects(type, (int[]){10, 11, 14, 15, 16, 19}, 6);
}

/* A type may be freed while a message still uses it. */
static void test_freed_in_flight(int count) {
  MPI_Datatype type;
  MPI_Type_vector(count, 1, 2, MPI_INT, &type);
  MPI_Type_commit(&type);
  int* out = numbered(2 * count);
  int* in = allocate(2 * sizeof(int) * count);
  MPI_Request requests[2];
  MPI_Irecv(in, 1, type, previous, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(out, 1, type, (world_rank + 1) % world_size, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Type_free(&type);
  MPI_Status statuses[2];
  MPI_Waitall(2, requests, statuses);
  for (int i = 0; i < 2 * count; ++i) CHECK_EQUAL(in[i], i % 2 ? 0 : i + previous);
  free(out);
  free(in);
}

int main(void) {
  start_test();
  previous = (world_rank + world_size - 1) % world_size;
  test_transpose(3);
  test_transpose(301);
  test_both_sides(1);
  test_both_sides(7001);
  test_structs_and_packing();
  test_bottom();
  test_selections();
  test_freed_in_flight(50000);
  return finish_test();
}
