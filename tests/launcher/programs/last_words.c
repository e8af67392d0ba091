// last_words HOW: every rank prints lines without flushing them, and then the last one ends badly.
// With a second argument it first writes to a file, while another thread waits inside fgets().

#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void* read_a_line(void* stream) {
  char line[8];
  return fgets(line, sizeof line, stream) == NULL ? NULL : stream;
}

static void write_a_log_beside_a_reader(void) {
  fputs("why it gave up\n", fopen("log", "w"));
  int silent[2];
  if (pipe(silent) != 0) _exit(2);
  FILE* input = fdopen(silent[0], "r");
  pthread_t reader;
  pthread_create(&reader, NULL, read_a_line, input);
  while (ftrylockfile(input) == 0) {
    funlockfile(input);
    usleep(1000);
  }
}

int main(int argc, char** argv) {
  const char* how = argv[1];
  puts("before");
  if (strcmp(how, "early") == 0) raise(SIGKILL);
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  printf("after");
  putchar('\n');
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == size - 1) {
    if (argc > 2) write_a_log_beside_a_reader();
    if (strcmp(how, "kill") == 0) raise(SIGKILL);
    if (strcmp(how, "error") == 0) MPI_Send(NULL, 0, MPI_INT, size, 0, MPI_COMM_WORLD);
    if (strcmp(how, "late") == 0 && MPI_Finalize() == MPI_SUCCESS) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Abort(MPI_COMM_WORLD, 7);
  }
  if (strcmp(how, "late") == 0) return MPI_Finalize();
  return MPI_Barrier(MPI_COMM_WORLD);
}
