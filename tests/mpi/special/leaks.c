/* Memory that must come back. On one rank. */
#include <malloc.h>

#include "../check.h"

static MPI_Request requests[4];

static long heap(void) {
  const struct mallinfo2 info = mallinfo2();
  return (long)(info.uordblks + info.hblkhd);
}

/* The requests are freed while they wait, and nothing is started after they complete. */
static void freed_requests_let_go(void) {
  enum { kBlocks = 20000, kEach = 10, kMostKept = 100000 };
  static int places[kBlocks];
  static char out[4 * kBlocks], in[3 * kEach][4 * kBlocks];
  MPI_Comm self = MPI_COMM_SELF;
  long before = 0;
  unsigned seed = 1;
  for (int i = 0; i < kBlocks; ++i) places[i] = 4 * i + rand_r(&seed) % 3;
  for (int round = 0; round < 2; ++round) {
    const int count = round == 0 ? 1 : kEach;
    before = heap();
    for (int i = 0; i < count; ++i) {
      MPI_Datatype type;
      MPI_Type_create_indexed_block(kBlocks, 1, places, MPI_BYTE, &type);
      MPI_Type_commit(&type);
      MPI_Issend(out, 1, type, 0, 0, self, &requests[0]);
      MPI_Ssend_init(out, 1, type, 0, 0, self, &requests[1]);
      MPI_Start(&requests[1]);
      MPI_Irecv(in[2 * i], 1, type, 0, 1, self, &requests[2]);
      MPI_Isendrecv(out, 1, type, 0, 0, in[2 * i + 1], 1, type, 0, 1, self, &requests[3]);
      for (int kind = 0; kind < 4; ++kind) MPI_Request_free(&requests[kind]);
      MPI_Type_free(&type);
    }
    CHECK(heap() > before + count * kBlocks);
    for (int i = 0; i < 2 * count; ++i) MPI_Send(out, kBlocks, MPI_BYTE, 0, 1, self);
    for (int i = 0; i < 3 * count; ++i) {
      MPI_Recv(in[2 * kEach], kBlocks, MPI_BYTE, 0, 0, self, MPI_STATUS_IGNORE);
    }
    for (int i = 0, flag; i < 100; ++i) MPI_Iprobe(0, 0, self, &flag, MPI_STATUS_IGNORE);
  }
  if (heap() > before + kMostKept) printf("freed requests keep %ld bytes\n", heap() - before);
}

static void attributes_let_go(void) {
  enum { kRounds = 1000 };
  long before = 0;
  for (int i = 0; i < 2 * kRounds; ++i) {
    int key;
    MPI_Comm comm, copy;
    if (i == kRounds) before = heap();
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(comm, key, &key);
    MPI_Comm_free_keyval(&key);
    MPI_Comm_dup(comm, &copy);
    MPI_Comm_free(&comm);
    MPI_Comm_free(&copy);
  }
  if (heap() > before + 8 * kRounds) printf("attributes keep %ld bytes\n", heap() - before);
}

int main(void) {
  start_test();
  freed_requests_let_go();
  attributes_let_go();
  return finish_test();
}
