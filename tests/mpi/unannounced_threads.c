/* A second thread uses the library, though it was promised only one, as a watchdog does. It gets in
 * while the first thread waits.
 * ranks: 1 2 */
#include <pthread.h>
#include <unistd.h>

#include "check.h"

enum { kRounds = 3, kCallsForBias = 3000 };

static void* send_to_self(void* round) {
  /* The first thread is polling in round 0, and probably asleep later. */
  usleep(30000 * *(int*)round);
  MPI_Comm_set_name(MPI_COMM_SELF, "second");
  MPI_Send(round, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
  return NULL;
}

int main(void) {
  start_test();
  for (int round = 0; round < kRounds; ++round) {
    pthread_t thread;
    int received = -1;
    for (int i = 0; i < kCallsForBias; ++i) MPI_Comm_set_name(MPI_COMM_SELF, "first");
    CHECK_EQUAL(pthread_create(&thread, NULL, send_to_self, &round), 0);
    MPI_Comm_set_name(MPI_COMM_SELF, "first again");
    MPI_Recv(&received, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    pthread_join(thread, NULL);
    CHECK_EQUAL(received, round);
  }
  return finish_test();
}
