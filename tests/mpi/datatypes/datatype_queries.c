/* What a program can ask of a datatype, and the errors of the constructors.
 * ranks: 1 */
#include <limits.h>

#include "../check.h"

static void check_and_free(MPI_Datatype type, int size, MPI_Aint lower, MPI_Aint extent,
                           MPI_Aint true_lower, MPI_Aint true_extent) {
  int actual_size;
  MPI_Aint actual_lower, actual_extent;
  MPI_Type_size(type, &actual_size);
  CHECK_EQUAL(actual_size, size);
  MPI_Type_get_extent(type, &actual_lower, &actual_extent);
  CHECK_EQUAL(actual_lower, lower);
  CHECK_EQUAL(actual_extent, extent);
  MPI_Type_get_true_extent(type, &actual_lower, &actual_extent);
  CHECK_EQUAL(actual_lower, true_lower);
  CHECK_EQUAL(actual_extent, true_extent);
  MPI_Type_free(&type);
}

static void test_bounds(void) {
  MPI_Datatype type, inner;
  MPI_Type_contiguous(0, MPI_INT, &type);
  check_and_free(type, 0, 0, 0, 0, 0);
  MPI_Type_vector(3, 1, -2, MPI_INT, &type);
  check_and_free(type, 12, -16, 20, -16, 20);
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8},
                         (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR}, &type);
  check_and_free(type, 9, 0, 16, 0, 9);
  MPI_Type_dup(MPI_SHORT_INT, &type);
  check_and_free(type, 6, 0, 8, 0, 8);

  MPI_Type_create_resized(MPI_INT, -3, 9, &inner);
  MPI_Type_contiguous(2, inner, &type);
  check_and_free(type, 8, -3, 18, 0, 13);
  check_and_free(inner, 4, -3, 9, 0, 4);

  MPI_Count size;
  MPI_Type_contiguous(INT_MAX, MPI_DOUBLE, &type);
  MPI_Type_size_x(type, &size);
  CHECK_EQUAL(size, 8LL * INT_MAX);
  check_and_free(type, MPI_UNDEFINED, 0, size, 0, size);
}

static void check_envelope(MPI_Datatype type, int combiner, int integers, int addresses,
                           int types) {
  int actual[4];
  MPI_Type_get_envelope(type, &actual[0], &actual[1], &actual[2], &actual[3]);
  CHECK_EQUAL(actual[0], integers);
  CHECK_EQUAL(actual[1], addresses);
  CHECK_EQUAL(actual[2], types);
  CHECK_EQUAL(actual[3], combiner);
}

static void test_contents(void) {
  check_envelope(MPI_DOUBLE_INT, MPI_COMBINER_NAMED, 0, 0, 0);

  MPI_Datatype inner, outer, types[2];
  MPI_Type_create_subarray(1, (int[]){9}, (int[]){4}, (int[]){2}, MPI_ORDER_FORTRAN, MPI_FLOAT,
                           &inner);
  MPI_Type_create_struct(2, (int[]){3, 5}, (MPI_Aint[]){400, 16}, (MPI_Datatype[]){inner, MPI_INT},
                         &outer);
  MPI_Type_free(&inner);

  int integers[5];
  MPI_Aint addresses[2];
  check_envelope(outer, MPI_COMBINER_STRUCT, 3, 2, 2);
  MPI_Type_get_contents(outer, 3, 2, 2, integers, addresses, types);
  CHECK_EQUAL(memcmp(integers, (int[]){2, 3, 5}, 3 * sizeof(int)), 0);
  CHECK(addresses[0] == 400 && addresses[1] == 16 && types[1] == MPI_INT);
  MPI_Type_free(&outer);

  inner = types[0];
  check_envelope(inner, MPI_COMBINER_SUBARRAY, 5, 0, 1);
  MPI_Type_get_contents(inner, 5, 0, 1, integers, addresses, types);
  CHECK_EQUAL(memcmp(integers, (int[]){1, 9, 4, 2, MPI_ORDER_FORTRAN}, sizeof integers), 0);
  CHECK(types[0] == MPI_FLOAT);
  MPI_Type_free(&inner);
}

static void test_errors(void) {
  MPI_Datatype type;
  return_errors();
  CHECK_CLASS(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
  CHECK_CLASS(MPI_Type_indexed(-1, NULL, NULL, MPI_INT, &type), MPI_ERR_COUNT);
  CHECK_CLASS(MPI_Type_vector(1, -1, 1, MPI_INT, &type), MPI_ERR_COUNT);
  CHECK_CLASS(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type), MPI_ERR_TYPE);
  CHECK_CLASS(
      MPI_Type_create_subarray(1, (int[]){4}, (int[]){3}, (int[]){2}, MPI_ORDER_C, MPI_INT, &type),
      MPI_ERR_ARG);

  const int numbers[2] = {1, 2};
  MPI_Type_contiguous(2, MPI_INT, &type);
  CHECK_CLASS(MPI_Send(numbers, 1, type, 0, 0, MPI_COMM_SELF), MPI_ERR_TYPE);
  MPI_Type_free(&type);
}

int main(void) {
  start_test();
  test_bounds();
  test_contents();
  test_errors();
  return finish_test();
}
