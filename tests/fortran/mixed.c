/* The C half of mixed.F90. */
#include "../mpi/check.h"

/* NOLINTNEXTLINE(readability-identifier-naming): Fortran's name */
void in_c_(const MPI_Fint* world, const MPI_Fint* real, const int* key, MPI_Fint* copy,
           MPI_Aint* address, MPI_Fint* status) {
  CHECK(MPI_Comm_f2c(*world) == MPI_COMM_WORLD);
  CHECK(MPI_Type_f2c(*real) == MPI_REAL);

  MPI_Comm comm;
  MPI_Aint* value = NULL;
  int found = 0;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_get_attr(comm, *key, &value, &found);
  CHECK(found && *value == 55);
  static int target;
  MPI_Comm_set_attr(comm, *key, &target);
  *address = (MPI_Aint)&target;
  *copy = MPI_Comm_c2f(comm);

  float numbers[2] = {0};
  MPI_Status received;
  MPI_Sendrecv_replace(numbers, 2, MPI_REAL, 0, 6, 0, 6, MPI_COMM_SELF, &received);
  MPI_Status_c2f(&received, status);
}
