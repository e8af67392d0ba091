/* Costs that must not rise with the number of objects. Usage: growth CASE, on one rank. */
#include "../check.h"
#include "instructions.h"

enum { kFew = 20, kMany = 5000, kTries = 5 };

static MPI_Request requests[kMany];
static int chosen, flag;

static int by_size(const void* left, const void* right) {
  return (int)(*(const long*)left - *(const long*)right);
}

/* The median of some tries. In one a table may grow, or the service thread do part of the work. */
static long cost_of(void (*operation)(void), int first) {
  long costs[kTries];
  for (int i = 0; i < kTries; ++i) {
    chosen = first + i;
    costs[i] = instructions_of(operation);
  }
  qsort(costs, kTries, sizeof *costs, by_size);
  return costs[kTries / 2];
}

static void let_all_arrive(void) {
  MPI_Sendrecv(NULL, 0, MPI_BYTE, 0, 2, NULL, 0, MPI_BYTE, 0, 2, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static void cancel_one(void) {
  MPI_Cancel(&requests[chosen]);
  MPI_Wait(&requests[chosen], MPI_STATUS_IGNORE);
}

/* Each case returns the cost of one operation among `count` objects. */

static long cancel_in_the_middle(int count) {
  let_all_arrive();
  const long cost = cost_of(cancel_one, count / 2);
  for (int i = 0; i < count; ++i) {
    if (requests[i] != MPI_REQUEST_NULL) MPI_Cancel(&requests[i]);
  }
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  return cost;
}

static long sends(int count) {
  for (int i = 0; i < count; ++i) MPI_Issend(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_SELF, &requests[i]);
  return cancel_in_the_middle(count);
}

static long receives(int count) {
  for (int i = 0; i < count; ++i) {
    MPI_Irecv(NULL, 0, MPI_BYTE, i % 2 ? 0 : MPI_ANY_SOURCE, 1, MPI_COMM_SELF, &requests[i]);
  }
  return cancel_in_the_middle(count);
}

static int last_partition;

static void ask_about_the_last_partition(void) {
  MPI_Parrived(requests[1], last_partition, &flag);
  CHECK(!flag);
  for (int end = 0; end < 2; ++end) MPI_Test(&requests[end], &flag, MPI_STATUS_IGNORE);
}

/* All but the last of the sender's partitions have arrived. */
static long partitions(int sent, int received) {
  static char out[kMany], in[kMany];
  MPI_Psend_init(out, sent, received, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[0]);
  MPI_Precv_init(in, received, sent, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[1]);
  MPI_Startall(2, requests);
  for (int i = 0; i < sent - 1; ++i) MPI_Pready(i, requests[0]);
  let_all_arrive();
  last_partition = received - 1;
  /* The first time takes note of what has come. */
  ask_about_the_last_partition();
  const long cost = cost_of(ask_about_the_last_partition, 0);
  MPI_Pready(sent - 1, requests[0]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  for (int end = 0; end < 2; ++end) MPI_Request_free(&requests[end]);
  return cost;
}

static long sent_partitions(int count) { return partitions(count, 1); }
static long received_partitions(int count) { return partitions(1, count); }

static MPI_Comm comms[kMany];

static void replace_a_communicator(void) {
  MPI_Comm_free(&comms[chosen]);
  MPI_Comm_idup(MPI_COMM_SELF, &comms[chosen], requests);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  MPI_Iprobe(0, 0, comms[chosen], &flag, MPI_STATUS_IGNORE);
}

static long communicators(int count) {
  for (int i = 0; i < count; ++i) MPI_Comm_idup(MPI_COMM_SELF, &comms[i], &requests[i]);
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  const long cost = cost_of(replace_a_communicator, count / 2);
  for (int i = 0; i < count; ++i) MPI_Comm_free(&comms[i]);
  return cost;
}

static void poll_once(void) { MPI_Iprobe(0, 2, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE); }

static long freed_requests(int count) {
  for (int i = 0; i < count; ++i) {
    MPI_Issend(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_SELF, requests);
    MPI_Request_free(requests);
  }
  let_all_arrive();
  const long cost = cost_of(poll_once, 0);
  for (int i = 0; i < count; ++i) {
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  }
  return cost;
}

#define CASE(name) \
  { #name, name }

static const struct {
  const char* name;
  long (*cost)(int count);
} kCases[] = {CASE(sends),           CASE(receives),
              CASE(sent_partitions), CASE(received_partitions),
              CASE(communicators),   CASE(freed_requests)};

int main(int argc, char** argv) {
  int i = 0;
  CHECK(argc == 2);
  while (strcmp(kCases[i].name, argv[1]) != 0) CHECK(++i < LENGTH(kCases));
  start_test();
  const long few = kCases[i].cost(kFew);
  const long many = kCases[i].cost(kMany);
  if (many >= 2 * few) printf("%ld instructions among %d, %ld among %d\n", few, kFew, many, kMany);
  return finish_test();
}
