/* The predefined operations on C's types, each as the library's names select them.
 * ranks: 3 */
#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

#include "../check.h"

/* Long enough for whole vectors and a tail. */
enum { kCount = 37 };

/* Reduces VALUE(rank, i), and compares with the same fold, where `a` is the result so far and `b`
 * the next rank's value. */
#define CHECK_REDUCTION(T, type, op, VALUE, fold)                        \
  do {                                                                   \
    T in[kCount], out[kCount];                                           \
    for (int i = 0; i < kCount; ++i) in[i] = (T)VALUE(world_rank, i);    \
    MPI_Allreduce(in, out, kCount, type, op, MPI_COMM_WORLD);            \
    for (int i = 0; i < kCount; ++i) {                                   \
      T a = (T)VALUE(0, i);                                              \
      for (int rank = 1; rank < world_size; ++rank) {                    \
        const T b = (T)VALUE(rank, i);                                   \
        a = (T)(fold);                                                   \
      }                                                                  \
      check_equal(out[i] == a, 1, #op " of " #type, __FILE__, __LINE__); \
    }                                                                    \
  } while (0)

/* Negative values tell signed types from unsigned ones. */
static int small(int rank, int i) { return (rank * 5 + i * 3 + rank * i) % 7 - 3; }
static int natural(int rank, int i) { return small(rank, i) + 3; }
static double complex gaussian(int rank, int i) { return small(rank, i) + small(i, rank + 1) * I; }

#define CHECK_REAL(T, type)                                \
  CHECK_REDUCTION(T, type, MPI_SUM, small, a + b);         \
  CHECK_REDUCTION(T, type, MPI_PROD, natural, (a * b));    \
  CHECK_REDUCTION(T, type, MPI_MIN, small, a < b ? a : b); \
  CHECK_REDUCTION(T, type, MPI_MAX, small, a < b ? b : a)

#define CHECK_BITS(T, type)                           \
  CHECK_REDUCTION(T, type, MPI_BAND, small, (a & b)); \
  CHECK_REDUCTION(T, type, MPI_BOR, small, a | b);    \
  CHECK_REDUCTION(T, type, MPI_BXOR, small, a ^ b)

#define CHECK_LOGIC(T, type)                           \
  CHECK_REDUCTION(T, type, MPI_LAND, small, (a && b)); \
  CHECK_REDUCTION(T, type, MPI_LOR, small, a || b);    \
  CHECK_REDUCTION(T, type, MPI_LXOR, small, !a != !b)

#define CHECK_INTEGER(T, type) \
  CHECK_REAL(T, type);         \
  CHECK_BITS(T, type);         \
  CHECK_LOGIC(T, type)

#define CHECK_COMPLEX(T, type)                        \
  CHECK_REDUCTION(T, type, MPI_SUM, gaussian, a + b); \
  CHECK_REDUCTION(T, type, MPI_PROD, gaussian, (a * b))

/* The last two ranks tie for the maximum; the lower of them has the greater index. */
#define CHECK_LOCATIONS(T, type)                                                \
  do {                                                                          \
    struct {                                                                    \
      T value;                                                                  \
      int index;                                                                \
    } in[2], out[2];                                                            \
    for (int i = 0; i < 2; ++i) {                                               \
      in[i].value = (T)(world_rank >= world_size - 2 ? 9 + i : world_rank - 4); \
      in[i].index = 100 - world_rank;                                           \
    }                                                                           \
    MPI_Allreduce(in, out, 2, type, MPI_MAXLOC, MPI_COMM_WORLD);                \
    CHECK(out[1].value == 10 && out[1].index == 101 - world_size);              \
    MPI_Allreduce(in, out, 2, type, MPI_MINLOC, MPI_COMM_WORLD);                \
    CHECK(out[1].value == -4 && out[1].index == 100);                           \
  } while (0)

static void test_chars(void) {
  CHECK_INTEGER(signed char, MPI_SIGNED_CHAR);
  CHECK_INTEGER(unsigned char, MPI_UNSIGNED_CHAR);
}

static void test_shorts(void) {
  CHECK_INTEGER(short, MPI_SHORT);
  CHECK_INTEGER(unsigned short, MPI_UNSIGNED_SHORT);
}

static void test_ints(void) {
  CHECK_INTEGER(int, MPI_INT);
  CHECK_INTEGER(unsigned, MPI_UNSIGNED);
}

static void test_longs(void) {
  CHECK_INTEGER(long, MPI_LONG);
  CHECK_INTEGER(unsigned long, MPI_UNSIGNED_LONG);
}

static void test_sized_integers(void) {
  CHECK_REAL(int8_t, MPI_INT8_T);
  CHECK_REAL(uint8_t, MPI_UINT8_T);
  CHECK_REAL(int16_t, MPI_INT16_T);
  CHECK_REAL(uint16_t, MPI_UINT16_T);
  CHECK_REAL(int32_t, MPI_INT32_T);
  CHECK_REAL(uint32_t, MPI_UINT32_T);
  CHECK_REAL(int64_t, MPI_INT64_T);
  CHECK_REAL(uint64_t, MPI_UINT64_T);
}

static void test_other_integers(void) {
  CHECK_REAL(long long, MPI_LONG_LONG);
  CHECK_REAL(unsigned long long, MPI_UNSIGNED_LONG_LONG);
  CHECK_REAL(MPI_Aint, MPI_AINT);
  CHECK_REAL(MPI_Count, MPI_COUNT);
  CHECK_BITS(MPI_Offset, MPI_OFFSET);
  CHECK_BITS(unsigned char, MPI_BYTE);
}

static void test_logic(void) {
  CHECK_LOGIC(bool, MPI_C_BOOL);
  CHECK_LOGIC(MPI_Aint, MPI_AINT);
  CHECK_LOGIC(MPI_Count, MPI_COUNT);
  CHECK_LOGIC(MPI_Offset, MPI_OFFSET);
}

static void test_others(void) {
  CHECK_REAL(float, MPI_FLOAT);
  CHECK_REAL(double, MPI_DOUBLE);
  CHECK_REAL(long double, MPI_LONG_DOUBLE);
  CHECK_COMPLEX(float complex, MPI_C_FLOAT_COMPLEX);
  CHECK_COMPLEX(double complex, MPI_C_DOUBLE_COMPLEX);
  CHECK_COMPLEX(long double complex, MPI_C_LONG_DOUBLE_COMPLEX);
  CHECK_LOCATIONS(short, MPI_SHORT_INT);
  CHECK_LOCATIONS(int, MPI_2INT);
  CHECK_LOCATIONS(long, MPI_LONG_INT);
  CHECK_LOCATIONS(float, MPI_FLOAT_INT);
  CHECK_LOCATIONS(double, MPI_DOUBLE_INT);
  CHECK_LOCATIONS(long double, MPI_LONG_DOUBLE_INT);
}

static void subtract(void* in, void* inout, int* count, MPI_Datatype* type) {
  CHECK(*type == MPI_INT);
  for (int i = 0; i < *count; ++i) ((int*)inout)[i] = ((int*)in)[i] - ((int*)inout)[i];
}

static void test_local(void) {
  const int in[2] = {10, 20};
  int inout[2] = {1, 2};
  MPI_Op op;
  MPI_Op_create(subtract, 0, &op);
  MPI_Reduce_local(in, inout, 2, MPI_INT, op);
  MPI_Reduce_local(in, inout, 1, MPI_INT, MPI_PROD);
  CHECK_EQUAL(inout[0], 90);
  CHECK_EQUAL(inout[1], 18);
  MPI_Op_free(&op);
}

int main(void) {
  start_test();
  CHECK(world_size >= 3);
  test_chars();
  test_shorts();
  test_ints();
  test_longs();
  test_sized_integers();
  test_other_integers();
  test_logic();
  test_others();
  test_local();
  return finish_test();
}
