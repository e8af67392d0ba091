/* An 8-byte ping-pong in which callgrind counts one stretch of rank 0's work, and nothing else.
 *
 *   counted_path send     from the call of MPI_Send to that of the provider's post_send
 *   counted_path receive  from the provider's poll_cq, with a message, to the return of MPI_Recv
 *
 * It prints the stretches counted, and the work requests in a round. The library calls the provider
 * through the device's table of functions, so this opens the device for it and changes that table.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

enum { kWarmUp = 100, kRounds = 300, kReplyMicroseconds = 30000 };

static struct ibv_context_ops provider;
static int requests, stretches;
/* Callgrind counts by thread, and the library's own thread may take a message first. */
static _Thread_local int is_counting, awaits_message;

static void count(int on) {
  if (on && !is_counting) ++stretches;
  if (is_counting != on) CALLGRIND_TOGGLE_COLLECT;
  is_counting = on;
}

static int post_send(struct ibv_qp* qp, struct ibv_send_wr* request, struct ibv_send_wr** bad) {
  count(0);
  for (const struct ibv_send_wr* each = request; each != NULL; each = each->next) ++requests;
  return provider.post_send(qp, request, bad);
}

static int poll_cq(struct ibv_cq* queue, int room, struct ibv_wc* completions) {
  const int found = provider.poll_cq(queue, room, completions);
  for (int i = 0; i < found; ++i) {
    if (awaits_message && completions[i].opcode == IBV_WC_RECV) count(1);
  }
  return found;
}

struct ibv_context* ibv_open_device(struct ibv_device* device) {
  struct ibv_context* (*real)(struct ibv_device*) = dlsym(RTLD_NEXT, "ibv_open_device");
  struct ibv_context* context = real(device);
  if (context == NULL) return NULL;
  provider = context->ops;
  context->ops.post_send = post_send;
  context->ops.poll_cq = poll_cq;
  return context;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int counts_sends = argc > 1 && strcmp(argv[1], "send") == 0;
  double value = 0;
  for (int round = -kWarmUp; round < kRounds; ++round) {
    const int counted = rank == 0 && round >= 0;
    if (round == 0) requests = 0;
    if (rank == 1) MPI_Recv(&value, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    count(counted && counts_sends);
    MPI_Send(&value, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
    /* The lab is so slow that a rank would fall asleep in MPI_Recv, which no adapter gives it time
     * to do. So it comes when the reply is there. */
    if (counted && !counts_sends) usleep(kReplyMicroseconds);
    awaits_message = counted && !counts_sends;
    if (rank == 0) MPI_Recv(&value, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    count(0);
    awaits_message = 0;
  }
  if (rank == 0) printf("%d %f\n", stretches, (double)requests / kRounds);
  MPI_Finalize();
  return 0;
}
