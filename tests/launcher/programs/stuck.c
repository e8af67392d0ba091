/* Each rank does what its own argument names (the last one serves the rest), mostly for ever. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { kLarge = 1 << 20 };
static char data[kLarge];
static const char* act;

static int is(const char* name) { return strcmp(act, name) == 0; }

static void call_mpi_too(void* in, void* inout, int* length, MPI_Datatype* type) {
  int size;
  (void)in, (void)inout, (void)length;
  MPI_Type_size(*type, &size);
}

static void wait_for_requests(int next, MPI_Comm comm) {
  MPI_Request requests[2];
  int done = 0;
  if (is("ibarrier")) {
    MPI_Ibarrier(comm, requests);
  } else if (is("persistent")) {
    MPI_Recv_init(data, 4, MPI_CHAR, next, 7, comm, requests);
    MPI_Start(requests);
  } else {
    MPI_Irecv(data, 4, MPI_CHAR, next, 7, comm, requests);
  }
  if (is("waitany")) {
    MPI_Irecv(data + 4, 4, MPI_CHAR, next + 1, 8, comm, requests + 1);
    MPI_Waitany(2, requests, &done, MPI_STATUS_IGNORE);
  }
  while (is("poll")) MPI_Test(requests, &done, MPI_STATUS_IGNORE);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
}

static void perform(int next, MPI_Comm comm) {
  if (is("mistag")) MPI_Send(data, 3, MPI_CHAR, next, 8, comm);
  if (is("recv") || is("mistag") || is("threaded")) {
    MPI_Recv(data, 4, MPI_CHAR, next, 7, comm, MPI_STATUS_IGNORE);
  } else if (is("back")) {
    MPI_Recv(data, 4, MPI_CHAR, 0, 7, comm, MPI_STATUS_IGNORE);
  } else if (is("any")) {
    MPI_Recv(data, 4, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
  } else if (is("send")) {
    MPI_Send(data, kLarge, MPI_CHAR, next, 7, comm);
  } else if (is("probe")) {
    MPI_Probe(next, 7, comm, MPI_STATUS_IGNORE);
  } else if (is("reduce")) {
    MPI_Op op;
    MPI_Op_create(call_mpi_too, 1, &op);
    MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_CHAR, op, comm);
  } else if (is("compute")) {
    for (;;) pause();
  } else if (is("talk")) {
    for (;;) MPI_Sendrecv_replace(data, 4, MPI_CHAR, next, 1, next, 1, comm, MPI_STATUS_IGNORE);
  } else if (!is("finalize")) {
    wait_for_requests(next, comm);
  }
}

int main(int argc, char** argv) {
  int rank, size, level;
  const int reversed = strcmp(argv[1], "reversed") == 0;
  MPI_Comm comm = MPI_COMM_WORLD;
  act = argv[1];
  MPI_Init_thread(NULL, NULL, is("threaded") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  act = argv[1 + reversed + rank < argc ? 1 + reversed + rank : argc - 1];
  if (reversed) {
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
    MPI_Comm_set_name(comm, "back\033[2Jwards");
    MPI_Comm_rank(comm, &rank);
  }
  MPI_Barrier(comm);
  printf("ready\n");
  fflush(stdout);
  perform((rank + 1) % size, comm);
  return MPI_Finalize();
}
