/* Calls mpi_f08's entry points with the two descriptors of Intel's compilers, which no test has. */
#include "../mpi/check.h"

/* NOLINTBEGIN(readability-identifier-naming): Fortran's names */
typedef void Start(const long* buf, const int* count, const int* datatype, const int* rank,
                   const int* tag, const int* comm, int* request, int* ierror);
Start mpi_isend_f08ts_, mpi_irecv_f08ts_;
/* NOLINTEND(readability-identifier-naming) */

int main(void) {
  MPI_Init(NULL, NULL);
  const int from[12] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  int to[8] = {0};
  /* The address, the element's size, an offset, flags, the rank, and a reserved word. Then each
     axis has its extent, its stride in bytes and its lower bound. */
  const long own[] = {(long)&from[1], 4, -32, 3, 2, 0, 2, 8, 1, 2, 24, 1};
  /* A version in the place of the offset, and a type and three reserved words after the rank. */
  const long for_c[] = {(long)&to[6], 4, 0x80860001, 3, 1, 13, 0, 0, 0, 4, -8, 0};
  const int count = 4, zero = 0;
  const MPI_Fint datatype = MPI_Type_c2f(MPI_INT), comm = MPI_Comm_c2f(MPI_COMM_SELF);
  MPI_Fint requests[2];
  mpi_irecv_f08ts_(for_c, &count, &datatype, &zero, &zero, &comm, &requests[0], NULL);
  mpi_isend_f08ts_(own, &count, &datatype, &zero, &zero, &comm, &requests[1], NULL);
  for (int i = 0; i < 2; ++i) {
    MPI_Request request = MPI_Request_f2c(requests[i]);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  CHECK(to[6] == 1 && to[4] == 3 && to[2] == 7 && to[0] == 9 && to[1] + to[3] + to[5] == 0);
  MPI_Finalize();
  return 0;
}
