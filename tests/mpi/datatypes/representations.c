/* external32, a program's own representation, and Fortran's kinds. ranks: 3 1 */
#define _GNU_SOURCE
#include <stddef.h>
#include <wchar.h>

#include "../files.h"

#define CHECK_PACKED(type, value, datatype, bytes)                    \
  do {                                                                \
    type original = (value), copy = 0;                                \
    round_trip(&original, &copy, datatype, bytes, sizeof(bytes) - 1); \
    CHECK(copy == original);                                          \
  } while (0)

static void round_trip(const void* value, void* copy, MPI_Datatype type, const char* expected,
                       int size) {
  char packed[64];
  MPI_Aint position = 1, needed;
  OK(MPI_Pack_external_size("external32", 3, type, &needed));
  CHECK_EQUAL(needed, 3 * size);
  CHECK_CLASS(MPI_Pack_external("external32", value, 1, type, packed, size, &position),
              MPI_ERR_TRUNCATE);
  OK(MPI_Pack_external("external32", value, 1, type, packed, size + 1, &position));
  CHECK(position == size + 1 && memcmp(packed + 1, expected, size) == 0);
  position = 1;
  OK(MPI_Unpack_external("external32", packed, size + 1, &position, copy, 1, type));
  CHECK_EQUAL(position, size + 1);
}

static void test_packing(void) {
  CHECK_PACKED(short, 0x0102, MPI_SHORT, "\1\2");
  CHECK_PACKED(long, -2, MPI_LONG, "\xff\xff\xff\xfe");
  CHECK_PACKED(unsigned long, 0xfffffffe, MPI_UNSIGNED_LONG, "\xff\xff\xff\xfe");
  CHECK_PACKED(wchar_t, 0xfffd, MPI_WCHAR, "\xff\xfd");
  CHECK_PACKED(double, -2.5, MPI_DOUBLE, "\xc0\4\0\0\0\0\0\0");
  CHECK_PACKED(long double, 1.5L, MPI_LONG_DOUBLE, "\x3f\xff\x80\0\0\0\0\0\0\0\0\0\0\0\0\0");
  CHECK_PACKED(float _Complex, 1, MPI_C_FLOAT_COMPLEX, "\x3f\x80\0\0\0\0\0\0");

  struct Record {
    char letter;
    long numbers[2];
    short value;
    int index;
  } record = {'a', {1, 2}, 3, 4}, copy = {0};
  const MPI_Aint places[] = {0, offsetof(struct Record, numbers), offsetof(struct Record, value)};
  MPI_Datatype type;
  MPI_Type_create_struct(3, (int[]){1, 2, 1}, places,
                         (MPI_Datatype[]){MPI_CHAR, MPI_LONG, MPI_SHORT_INT}, &type);
  MPI_Type_commit(&type);
  round_trip(&record, &copy, type, "a\0\0\0\1\0\0\0\2\0\3\0\0\0\4", 15);
  CHECK(copy.letter == 'a' && copy.numbers[1] == 2 && copy.value == 3 && copy.index == 4);

  char packed[15];
  MPI_Aint position = 0;
  record.numbers[1] = 1L << 31;
  CHECK_CLASS(MPI_Pack_external("external32", &record, 1, type, packed, sizeof packed, &position),
              MPI_ERR_CONVERSION);
  CHECK_CLASS(MPI_Pack_external_size("other", 1, type, &position), MPI_ERR_UNSUPPORTED_DATAREP);
  MPI_Type_free(&type);
}

static void check_extent(MPI_File file, MPI_Datatype* type, int expected) {
  MPI_Aint extent;
  OK(MPI_File_get_type_extent(file, *type, &extent));
  CHECK_EQUAL(extent, expected);
  MPI_Type_free(type);
}

/* Displacements in elements shrink with MPI_LONG, and those in bytes stay. */
static void test_extents(MPI_File file) {
  MPI_Datatype type;
  MPI_Type_vector(3, 2, 5, MPI_LONG, &type);
  check_extent(file, &type, 12 * 4);
  MPI_Type_create_hvector_c(3, 2, 40, MPI_LONG, &type);
  check_extent(file, &type, 80 + 2 * 4);
  MPI_Type_indexed_c(2, (MPI_Count[]){1, 2}, (MPI_Count[]){0, 7}, MPI_LONG, &type);
  check_extent(file, &type, 9 * 4);
  MPI_Type_create_hindexed(2, (int[]){1, 2}, (MPI_Aint[]){0, 16}, MPI_LONG, &type);
  check_extent(file, &type, 16 + 2 * 4);
  MPI_Type_create_indexed_block(2, 3, (int[]){0, 7}, MPI_LONG, &type);
  check_extent(file, &type, 10 * 4);
  MPI_Type_create_hindexed_block(2, 3, (MPI_Aint[]){0, 32}, MPI_LONG, &type);
  check_extent(file, &type, 32 + 3 * 4);
  MPI_Type_create_resized(MPI_LONG, 8, 24, &type);
  check_extent(file, &type, 24);
  MPI_Type_create_darray_c(2, 1, 1, (MPI_Count[]){10}, (int[]){MPI_DISTRIBUTE_CYCLIC}, (int[]){2},
                           (int[]){2}, MPI_ORDER_C, MPI_LONG, &type);
  check_extent(file, &type, 10 * 4);
}

/* The ranks write the numbers from 1 in turns. Each has `size` bytes, the last being its lowest. */
static void test_file(MPI_File file, const char* form, int size) {
  enum { kCount = 20 };
  long data[kCount], read[kCount] = {0};
  MPI_Status status;
  for (int i = 0; i < kCount; ++i) data[i] = i * ranks + rank + 1;
  view_in_turns(file, MPI_LONG, size, form);
  OK(MPI_File_write_all(file, data, kCount, MPI_LONG, &status));
  CHECK_EQUAL(count_of(&status, MPI_LONG), kCount);
  CHECK_EQUAL(size_of(file), kCount * ranks * size);

  OK(MPI_File_set_size(file, kCount * ranks * size - 1));
  OK(MPI_File_read_at_all(file, 0, read, kCount, MPI_LONG, &status));
  const int whole = rank == ranks - 1 ? kCount - 1 : kCount;
  CHECK_EQUAL(count_of(&status, MPI_LONG), whole);
  for (int i = 0; i < kCount; ++i) CHECK_EQUAL(read[i], i < whole ? data[i] : 0);

  view_bytes(file);
  unsigned char bytes[kCount * 4];
  OK(MPI_File_read(file, bytes, sizeof bytes, MPI_BYTE, &status));
  for (int i = 0; i < (kCount - 1) * size; ++i) {
    CHECK_EQUAL(bytes[i], i % size == size - 1 ? i / size + 1 : 0);
  }
  OK(MPI_File_set_size(file, 0));
}

static int short_extent(MPI_Datatype type, MPI_Aint* extent, void* state) {
  *extent = *(int*)state;
  return type == MPI_LONG ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int write_short(void* memory, MPI_Datatype type, int count, void* stored,
                       MPI_Offset position, void* state) {
  CHECK(type == MPI_LONG && *(int*)state == 2);
  unsigned char* bytes = stored;
  for (const long* from = (long*)memory + position; count-- > 0; ++from) {
    if (*from < 0) return MPI_ERR_OTHER;
    *bytes++ = (unsigned char)(*from >> 8);
    *bytes++ = (unsigned char)*from;
  }
  return MPI_SUCCESS;
}

static int read_short(void* memory, MPI_Datatype type, int count, void* stored, MPI_Offset position,
                      void* state) {
  CHECK(type == MPI_LONG && *(int*)state == 2);
  const unsigned char* bytes = stored;
  for (int i = 0; i < count; ++i)
    ((long*)memory)[position + i] = bytes[2 * i] << 8 | bytes[2 * i + 1];
  return MPI_SUCCESS;
}

static void test_own_representation(MPI_File file) {
  static int size = 2;
  OK(MPI_Register_datarep("short", read_short, write_short, short_extent, &size));
  CHECK_CLASS(MPI_Register_datarep("short", read_short, write_short, short_extent, &size),
              MPI_ERR_DUP_DATAREP);
  CHECK_CLASS(MPI_Register_datarep_c("native", NULL, NULL, short_extent, &size),
              MPI_ERR_DUP_DATAREP);
  test_file(file, "short", size);

  const long number = rank - 1;
  CHECK_CLASS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "short", MPI_INFO_NULL),
              MPI_ERR_CONVERSION);
  view_in_turns(file, MPI_LONG, size, "short");
  CHECK_CLASS(MPI_File_write_all(file, &number, 1, MPI_LONG, MPI_STATUS_IGNORE),
              MPI_ERR_CONVERSION);
}

static int size_of_type(MPI_Datatype type) {
  int size = -1;
  MPI_Type_size(type, &size);
  return size;
}

static void test_fortran_kinds(void) {
  MPI_Datatype type, again, pair;
  OK(MPI_Type_create_f90_integer(5, &type));
  CHECK_EQUAL(size_of_type(type), 4);
  OK(MPI_Type_create_f90_complex(MPI_UNDEFINED, 37, &type));
  CHECK_EQUAL(size_of_type(type), 8);
  OK(MPI_Type_create_f90_real(7, MPI_UNDEFINED, &type));
  OK(MPI_Type_create_f90_real(7, MPI_UNDEFINED, &again));
  CHECK(type == again);
  OK(MPI_Type_free(&again));
  CHECK_PACKED(double, 2, type, "\x40\0\0\0\0\0\0\0");
  double sum = 1.5;
  OK(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, type, MPI_SUM, host));
  CHECK(sum == 1.5 * ranks);

  int integers[2];
  OK(MPI_Type_get_contents(type, 2, 0, 0, integers, NULL, NULL));
  CHECK(integers[0] == 7 && integers[1] == MPI_UNDEFINED);
  MPI_Type_contiguous(2, type, &pair);
  OK(MPI_Type_get_contents(pair, 1, 0, 1, integers, NULL, &again));
  CHECK(again == type);
  MPI_Type_free(&pair);
  CHECK_CLASS(MPI_Type_create_f90_real(34, 0, &type), MPI_ERR_ARG);
  CHECK_CLASS(MPI_Type_create_f90_real(MPI_UNDEFINED, MPI_UNDEFINED, &type), MPI_ERR_ARG);
  CHECK_CLASS(MPI_Type_create_f90_integer(39, &type), MPI_ERR_ARG);
#if MPI_VERSION >= 5
  OK(MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &pair));
  CHECK(pair == MPI_DOUBLE_INT);
  OK(MPI_Type_get_value_index(MPI_DOUBLE, MPI_FLOAT, &pair));
  CHECK(pair == MPI_DATATYPE_NULL);
  char name[MPI_MAX_OBJECT_NAME];
  OK(MPI_Type_get_name(pair, name, integers));
  CHECK(strcmp(name, "MPI_DATATYPE_NULL") == 0);
  /* A synonym has the name of the type that it stands for. */
  OK(MPI_Type_get_name(MPI_C_FLOAT_COMPLEX, name, integers));
  CHECK(strcmp(name, "MPI_C_COMPLEX") == 0);
  OK(MPI_Type_get_name(MPI_LONG_LONG, name, integers));
  CHECK(strcmp(name, "MPI_LONG_LONG_INT") == 0);
#endif
}

int main(void) {
  start_file_test();
  return_errors();
  test_packing();
  test_fortran_kinds();
  MPI_File file = open_scratch(MPI_INFO_NULL);
  test_file(file, "external32", 4);
  view_in_turns(file, MPI_LONG, 4, "external32");
  test_extents(file);
  test_own_representation(file);
  OK(MPI_File_close(&file));
  return finish_test();
}
