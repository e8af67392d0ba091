/* Replaces two calls, as a profiler does, and prints how often each was made. */
#include <mpi.h>
#include <stdio.h>

static int sends, allreduces;

int MPI_Send(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  ++sends;
  return PMPI_Send(buf, count, datatype, dest, tag, comm);
}

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  ++allreduces;
  return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

int main(void) {
  MPI_Comm comm;
  int sum = 1;
  MPI_Init(NULL, NULL);
  MPI_Pcontrol(1, "phase");
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Send(&sum, 1, MPI_INT, MPI_PROC_NULL, 0, comm);
  MPI_Rsend(&sum, 1, MPI_INT, MPI_PROC_NULL, 0, comm);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
  printf("sends %d, allreduces %d, sum %d\n", sends, allreduces, sum);
  return MPI_Finalize();
}
