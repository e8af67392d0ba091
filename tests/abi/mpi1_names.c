/* Calls that MPI 3.0 removed, and that binaries for the other ABIs still import. */
#include "../mpi/check.h"

#ifdef MPI_LB
int main(void) {
  MPI_Datatype marked, strided, indexed;
  MPI_Errhandler handler;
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
  return finish_test();
}
#endif
