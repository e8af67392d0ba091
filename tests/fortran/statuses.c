/* The C half of statuses.F90. */
#include "../mpi/check.h"

/* NOLINTNEXTLINE(readability-identifier-naming): Fortran's name */
void in_c_(void* status, void* ignore, void* ignore_all) {
  MPI_Status copy;
  MPI_Fint fields[MPI_F_STATUS_SIZE];
#ifdef MPI_F08
  CHECK(ignore == MPI_F08_STATUS_IGNORE && ignore_all == MPI_F08_STATUSES_IGNORE);
  MPI_Status_f082f(status, fields);
  MPI_Status_f082c(status, &copy);
  CHECK(fields[MPI_F_TAG] == 41 && copy.MPI_TAG == 41);
  copy.MPI_TAG = 42;
  MPI_Status_c2f08(&copy, status);
  MPI_Status_f082f(status, fields);
  fields[MPI_F_SOURCE] = 7;
  MPI_Status_f2f08(fields, status);
#else
  CHECK(ignore == MPI_F_STATUS_IGNORE && ignore_all == MPI_F_STATUSES_IGNORE);
  MPI_Status_f2c(status, &copy);
  MPI_Status_c2f(&copy, fields);
  CHECK(fields[MPI_F_TAG] == 41 && copy.MPI_TAG == 41);
  copy.MPI_TAG = 42;
  copy.MPI_SOURCE = 7;
  MPI_Status_c2f(&copy, status);
#endif
}
