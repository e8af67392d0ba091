/* A child may ask its rank though another thread was inside MPI at the fork. ranks: 1 */
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "threaded.h"

enum { kForks = 20, kSecondsToAnswer = 30 };

static atomic_int is_over;

static void fork_or_call(int thread) {
  for (int flag = 0; thread != 0 && !is_over;) {
    MPI_Iprobe(MPI_ANY_SOURCE, 0, comms[thread], &flag, MPI_STATUS_IGNORE);
  }
  for (int i = 0; thread == 0 && i < kForks; ++i) {
    const pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
      int rank = -1;
      MPI_Group group;
      alarm(kSecondsToAnswer);
      /* Unlike MPI_Comm_rank, these take the lock. */
      MPI_Comm_group(MPI_COMM_WORLD, &group);
      MPI_Group_rank(group, &rank);
      _exit(rank == world_rank ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    CHECK_EQUAL(status, 0);
  }
  is_over = 1;
}

int main(void) {
  start_thread_test();
  in_threads(fork_or_call);
  for (int i = 0; i < kThreads; ++i) MPI_Comm_free(&comms[i]);
  return MPI_Finalize();
}
