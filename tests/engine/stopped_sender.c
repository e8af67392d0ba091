/* Rank 1 is stopped while it copies a message into rank 0's shared queue. Rank 2's messages must
 * still arrive; only then is rank 1 let go on. The argument says whether rank 0 meanwhile "waits",
 * "tests" or "computes". */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../mpi/window.h"

enum { kShort = 80, kLong = 1 << 20 };

static char* trap;
static char data[kLong];
static volatile sig_atomic_t has_been_sent;

static void stop_here(int number) {
  (void)number;
  raise(SIGSTOP);
  mprotect(trap, kShort, PROT_READ);
}

static void note_sent(int number) { has_been_sent = number; }

static void send_and_stop(void) {
  trap = mmap(NULL, kShort, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(trap, 1, kShort);
  mprotect(trap, kShort, PROT_NONE);
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = stop_here, .sa_flags = SA_RESETHAND}, NULL);
  MPI_Send(trap, kShort, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
  munmap(trap, kShort);
}

static void receive_both(const char* way) {
  MPI_Request request;
  MPI_Irecv(data, kLong, MPI_BYTE, 2, 0, MPI_COMM_WORLD, &request);
  for (int done = strcmp(way, "tests"); !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  while (strcmp(way, "computes") == 0 && !has_been_sent) usleep(1000);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Recv(data, kShort, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (int i = 0; i < kLong; ++i) CHECK_EQUAL(data[i], i < kShort ? 1 : 2);
}

int main(int argc, char** argv) {
  start_test();
  signal(SIGUSR1, note_sent);
  int own = getpid(), processes[3];
  MPI_Allgather(&own, 1, MPI_INT, processes, 1, MPI_INT, MPI_COMM_WORLD);
  if (world_rank == 0) {
    receive_both(argv[argc - 1]);
  } else if (world_rank == 1) {
    send_and_stop();
  } else {
    memset(data, 2, kLong);
    while (!is_stopped(processes[1])) usleep(1000);
    MPI_Ssend(data, kLong, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    kill(processes[0], SIGUSR1);
    kill(processes[1], SIGCONT);
  }
  return finish_test();
}
