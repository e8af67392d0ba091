/* Prints the instructions that rank 0 takes to send 8 bytes through shared memory, and to receive 8
 * that have arrived. Each is the least of many counts, since now and then a call must poll, wait or
 * wake its peer. */
#include <limits.h>
#include <mpi.h>
#include <stdio.h>

#include "instructions.h"

enum { kWarmUp = 1000, kRounds = 50 };

static double value;
static int peer;

static void send(void) { MPI_Send(&value, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD); }

static void receive(void) {
  MPI_Recv(&value, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Unlike a wait, a test never sleeps, so the sender has nobody to wake. */
static void echo(void) {
  MPI_Request request;
  MPI_Irecv(&value, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &request);
  for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  send();
}

static void nothing(void) {}

static void keep_least(long* least, void (*function)(void)) {
  const long count = instructions_of(function) - instructions_of(nothing);
  if (count < *least) *least = count;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &peer);
  peer = 1 - peer;
  long to_send = LONG_MAX, to_receive = LONG_MAX;
  for (int round = -kWarmUp; round < kRounds; ++round) {
    if (peer == 0) {
      echo();
    } else if (round < 0) {
      send();
      receive();
    } else {
      keep_least(&to_send, send);
      keep_least(&to_receive, receive);
    }
  }
  if (peer == 1) printf("%ld %ld\n", to_send, to_receive);
  return MPI_Finalize();
}
