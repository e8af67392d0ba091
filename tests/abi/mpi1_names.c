/* Calls that MPI 3.0 removed, and that old source and binaries still use. */
#include "../mpi/check.h"

static int errors;

static void count_error(MPI_Comm* comm, int* code, ...) {
  errors += *comm == MPI_COMM_WORLD && *code != MPI_SUCCESS;
}

int main(void) {
  MPI_Datatype marked, strided, indexed;
  MPI_Errhandler handler;
  MPI_Handler_function* function = count_error;
  int size, combiner;
  MPI_Aint lower, upper, extent;
  start_test();
  MPI_Type_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-4, 0, 12},
                  (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &marked);
  MPI_Type_hvector(2, 1, 100, marked, &strided);
  MPI_Type_hindexed(1, (int[]){1}, (MPI_Aint[]){8}, strided, &indexed);
  MPI_Type_lb(indexed, &lower);
  MPI_Type_ub(indexed, &upper);
  MPI_Type_extent(indexed, &extent);
  CHECK(lower == 4 && upper == 120 && extent == 116);
  MPI_Address(&upper, &lower);
  CHECK(lower == (MPI_Aint)&upper);
  MPI_Errhandler_set(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Errhandler_get(MPI_COMM_WORLD, &handler);
  CHECK(handler == MPI_ERRORS_RETURN);
  MPI_Errhandler_create(function, &handler);
  MPI_Errhandler_set(MPI_COMM_WORLD, handler);
  MPI_Send(&upper, 1, MPI_AINT, 9, 0, MPI_COMM_WORLD);
  CHECK(errors == 1);
  MPI_Type_get_envelope(marked, &size, &size, &size, &combiner);
  CHECK(combiner == MPI_COMBINER_STRUCT);
  CHECK(combiner != MPI_COMBINER_STRUCT_INTEGER);
  return finish_test();
}
