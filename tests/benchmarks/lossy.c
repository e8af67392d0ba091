/* An MPI_Sendrecv that spoils the last byte of its receive buffer, be that data or a gap. */
#include <mpi.h>

int MPI_Sendrecv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                 void* recvbuf, int recvcount, MPI_Datatype recvtype, int source, int recvtag,
                 MPI_Comm comm, MPI_Status* status) {
  const int code = PMPI_Sendrecv(sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount,
                                 recvtype, source, recvtag, comm, status);
  MPI_Aint lower, extent;
  MPI_Type_get_extent(recvtype, &lower, &extent);
  ((unsigned char*)recvbuf)[recvcount * extent - 1] = 0xff;
  return code;
}
