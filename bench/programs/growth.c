/* growth KIND COUNT: two ranks each hold COUNT things of one kind at once, and then finish them in
 * the order that is worst for a list. Prints a rank's CPU time in nanoseconds and its new memory in
 * bytes, each for one thing, as the mean of the two. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int count, other;
static int* values;
static MPI_Request *requests, *more_requests;
static MPI_Comm* comms;
/* For barriers, so that they do not queue behind what is measured. */
static MPI_Comm control;
static double peak_bytes;

static double cpu_nanoseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return 1e9 * (double)time.tv_sec + (double)time.tv_nsec;
}

static double private_bytes(void) {
  static const char kField[] = "Anonymous:";
  char line[256];
  double kib = 0;
  FILE* file = fopen("/proc/self/smaps_rollup", "r");
  if (file == NULL) abort();
  while (fgets(line, sizeof line, file) != NULL) {
    if (strncmp(line, kField, strlen(kField)) == 0) kib = strtod(line + strlen(kField), NULL);
  }
  fclose(file);
  return 1024 * kib;
}

static void at_the_peak(void) {
  MPI_Barrier(control);
  peak_bytes = private_bytes();
  MPI_Barrier(control);
}

static void wait_for(MPI_Request* all) { MPI_Waitall(count, all, MPI_STATUSES_IGNORE); }

static void receives_from(int source) {
  for (int i = 0; i < count; ++i) {
    MPI_Irecv(&values[i], 1, MPI_INT, source, i, MPI_COMM_WORLD, &requests[i]);
  }
  at_the_peak();
  for (int i = count; i-- > 0;) MPI_Send(&i, 1, MPI_INT, other, i, MPI_COMM_WORLD);
  wait_for(requests);
}

static void receives(void) { receives_from(other); }
static void wildcard_receives(void) { receives_from(MPI_ANY_SOURCE); }

static void receive_backwards(int source) {
  MPI_Probe(other, count - 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  at_the_peak();
  for (int i = count; i-- > 0;) {
    MPI_Recv(&values[i], 1, MPI_INT, source, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

static void unexpected_from(int source) {
  for (int i = 0; i < count; ++i) MPI_Send(&i, 1, MPI_INT, other, i, MPI_COMM_WORLD);
  receive_backwards(source);
}

static void unexpected(void) { unexpected_from(other); }
static void wildcard_unexpected(void) { unexpected_from(MPI_ANY_SOURCE); }

static void synchronous_sends(void) {
  for (int i = 0; i < count; ++i) {
    MPI_Issend(&count, 1, MPI_INT, other, i, MPI_COMM_WORLD, &requests[i]);
  }
  receive_backwards(other);
  wait_for(requests);
}

/* Each receive is started before its send is made, and the pairs finish one at a time. */
static void partitioned(void) {
  for (int i = 0; i < count; ++i) {
    MPI_Precv_init(&values[i], 1, 1, MPI_INT, other, i, MPI_COMM_WORLD, MPI_INFO_NULL,
                   &requests[i]);
  }
  MPI_Startall(count, requests);
  at_the_peak();
  for (int i = count; i-- > 0;) {
    MPI_Psend_init(&count, 1, 1, MPI_INT, other, i, MPI_COMM_WORLD, MPI_INFO_NULL,
                   &more_requests[i]);
    MPI_Start(&more_requests[i]);
    MPI_Pready(0, more_requests[i]);
    MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  }
  wait_for(more_requests);
}

static void remote_reads(void) {
  MPI_Win win;
  MPI_Win_create(&count, sizeof count, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_lock_all(0, win);
  for (int i = 0; i < count; ++i) {
    MPI_Rget(&values[i], 1, MPI_INT, other, 0, 1, MPI_INT, win, &requests[i]);
  }
  at_the_peak();
  for (int i = count; i-- > 0;) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
}

static void collectives(void) {
  for (int i = 0; i < count; ++i) {
    MPI_Iallreduce(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &requests[i]);
  }
  at_the_peak();
  for (int i = count; i-- > 0;) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
}

static void use_and_free_communicators(void) {
  at_the_peak();
  for (int i = 0; i < count; ++i) {
    MPI_Barrier(comms[i]);
    MPI_Comm_free(&comms[i]);
  }
}

static void duplicates(void) {
  for (int i = 0; i < count; ++i) MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
  use_and_free_communicators();
}

static void splits(void) {
  for (int i = 0; i < count; ++i) MPI_Comm_split(MPI_COMM_WORLD, 0, other, &comms[i]);
  use_and_free_communicators();
}

static void nonblocking_duplicates(void) {
  for (int i = 0; i < count; ++i) MPI_Comm_idup(MPI_COMM_WORLD, &comms[i], &requests[i]);
  wait_for(requests);
  use_and_free_communicators();
}

static const struct {
  const char* name;
  void (*run)(void);
} kKinds[] = {
    {"Irecv", receives},
    {"Irecv-any-source", wildcard_receives},
    {"Issend", synchronous_sends},
    {"Precv", partitioned},
    {"Rget", remote_reads},
    {"Iallreduce", collectives},
    {"unexpected", unexpected},
    {"unexpected-any", wildcard_unexpected},
    {"Comm_dup", duplicates},
    {"Comm_split", splits},
    {"Comm_idup", nonblocking_duplicates},
};

/* Touched, so that the program's own arrays do not count. */
static void* array_of(size_t element_size) {
  void* array = malloc(count * element_size);
  if (array == NULL) abort();
  return memset(array, 1, count * element_size);
}

static void measure(void (*run)(void)) {
  MPI_Barrier(control);
  const double bytes_before = private_bytes(), start = cpu_nanoseconds();
  run();
  MPI_Barrier(control);
  double figures[] = {cpu_nanoseconds() - start, peak_bytes - bytes_before};
  MPI_Allreduce(MPI_IN_PLACE, figures, 2, MPI_DOUBLE, MPI_SUM, control);
  if (other == 1) printf("%f %f\n", figures[0] / 2 / count, figures[1] / 2 / count);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &other);
  other = 1 - other;
  MPI_Comm_dup(MPI_COMM_WORLD, &control);
  count = (int)strtol(argv[2], NULL, 10);
  values = array_of(sizeof(int));
  requests = array_of(sizeof(MPI_Request));
  more_requests = array_of(sizeof(MPI_Request));
  comms = array_of(sizeof(MPI_Comm));
  for (size_t i = 0; i < sizeof kKinds / sizeof kKinds[0]; ++i) {
    if (strcmp(argv[1], kKinds[i].name) == 0) measure(kKinds[i].run);
  }
  return MPI_Finalize();
}
