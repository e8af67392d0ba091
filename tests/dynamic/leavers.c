/* Ranks that open sessions and leave, each in its own time. The first argument names the scene.
 * A job that comes through prints "done", once. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "../mpi/check.h"

enum { kBurst = 100, kLarge = 500 * 1000 };

static const char* argument;

static int is(const char* word) { return strcmp(argument, word) == 0; }

static int launched_rank(void) {
  const char* names[] = {"RAILMPI_RANK", "PMI_RANK", "PMIX_RANK"};
  for (int i = 0; i < LENGTH(names); ++i) {
    const char* value = getenv(names[i]);
    if (value != NULL) return (int)strtol(value, NULL, 10);
  }
  return 0;
}

static MPI_Session open_session(void) {
  MPI_Session session;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  return session;
}

/* Of every `stride`th rank, from `first` on. */
static MPI_Comm comm_among(MPI_Session session, int first, int stride) {
  MPI_Group world, chosen;
  MPI_Comm comm;
  MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
  MPI_Group_rank(world, &world_rank);
  MPI_Group_size(world, &world_size);
  int range[1][3] = {{first, world_size - 1, stride}};
  MPI_Group_range_incl(world, 1, range, &chosen);
  MPI_Comm_create_from_group(chosen, "leavers", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Group_free(&chosen);
  MPI_Group_free(&world);
  return comm;
}

static void meet_and_close(MPI_Session session, int first, int stride) {
  MPI_Comm comm = comm_among(session, first, stride);
  int count = 1;
  MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, comm);
  CHECK_EQUAL(count, (world_size - first + stride - 1) / stride);
  MPI_Comm_free(&comm);
  MPI_Session_finalize(&session);
  if (world_rank == first) puts("done");
}

/* Only the last rank has its session before MPI_Finalize. */
static void straddle(void) {
  MPI_Session session = MPI_SESSION_NULL;
  start_test();
  if (world_rank == world_size - 1) session = open_session();
  MPI_Finalize();
  meet_and_close(session != MPI_SESSION_NULL ? session : open_session(), 0, 1);
}

/* Argument: "after" MPI_Finalize, or with no MPI_Init. Only the odd ranks open a session. */
static void some(void) {
  if (is("after")) {
    start_test();
    MPI_Finalize();
  }
  if (launched_rank() % 2 == 1) meet_and_close(open_session(), 1, 2);
}

/* Argument: "win" or "file", which is left over at MPI_Finalize. */
static void leftover(void) {
  static int cell;
  const int one = 1;
  MPI_Win window;
  MPI_File file;
  start_test();
  if (is("win")) MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  if (is("file")) MPI_File_open(MPI_COMM_WORLD, "/dev/null", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
  MPI_Finalize();

  MPI_Session session = open_session();
  MPI_Comm comm = comm_among(session, 0, 1);
  MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, comm, &window);
  MPI_Win_fence(0, window);
  MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window);
  MPI_Win_fence(0, window);
  CHECK_EQUAL(cell, world_rank == 0 ? world_size : 0);
  MPI_Win_free(&window);
  MPI_Comm_free(&comm);
  meet_and_close(session, 0, 1);
}

static void* read_for_ever(void* stream) {
  char line[8];
  CHECK(fgets(line, sizeof line, stream) == NULL);
  return NULL;
}

static void start_reader(void) {
  int ends[2];
  pthread_t thread;
  CHECK(pipe(ends) == 0);
  FILE* stream = fdopen(ends[0], "r");
  CHECK(pthread_create(&thread, NULL, read_for_ever, stream) == 0);
  for (; ftrylockfile(stream) == 0; usleep(1000)) funlockfile(stream);
}

static void go_away(void) {
  if (is("_exit")) _exit(0);
  if (is("exec")) execlp("true", "true", (char*)NULL);
  if (is("kill")) raise(SIGKILL);
  if (is("reader")) start_reader();
  exit(is("status") ? 3 : 0);
}

static void send_last_words(MPI_Comm comm, char* large) {
  static int numbers[kBurst];
  MPI_Request request;
  const int process = getpid();
  MPI_Send(&process, 1, MPI_INT, 0, 0, comm);
  fill_pattern(large, kLarge, 1);
  MPI_Isend(large, kLarge, MPI_CHAR, 0, 0, comm, &request);
  MPI_Request_free(&request);
  for (int i = 0; i < kBurst; ++i) {
    numbers[i] = i;
    MPI_Isend(&numbers[i], 1, MPI_INT, 0, 0, comm, &request);
    MPI_Request_free(&request);
  }
}

/* Arguments: how rank 1 goes, and "wait" if rank 0 is to receive the rest only when it has. */
static void leave(int waits) {
  static char large[kLarge];
  MPI_Session session = open_session();
  MPI_Comm comm = comm_among(session, 0, 1);
  if (world_rank == 1) send_last_words(comm, large);
  if (world_rank == 0) {
    int process = 0;
    MPI_Recv(&process, 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
    usleep(50 * 1000);
    MPI_Recv(large, kLarge, MPI_CHAR, 1, 0, comm, MPI_STATUS_IGNORE);
    CHECK(has_pattern(large, kLarge, 1));
    while (waits && (kill(process, 0) == 0 || errno != ESRCH)) usleep(1000);
    for (int i = 0, number = -1; i < kBurst; ++i) {
      MPI_Recv(&number, 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
      CHECK_EQUAL(number, i);
    }
  }
  MPI_Comm_free(&comm);
  MPI_Session_finalize(&session);
  if (world_rank == 1) go_away();
  if (world_rank == 0) puts("done");
}

/* Rank 0 goes on for longer than it takes to call a rail lost. */
static void linger(void) {
  MPI_Session session = open_session();
  MPI_Comm comm = comm_among(session, 0, 1);
  MPI_Barrier(comm);
  if (world_rank == 0) sleep(5);
  MPI_Comm_free(&comm);
  MPI_Session_finalize(&session);
  if (world_rank != 0) _exit(0);
  puts("done");
}

/* Argument: "init" or "session", for which the others need rank 1 after it has failed. */
static void desert(void) {
  MPI_Session session = open_session();
  MPI_Session_finalize(&session);
  if (launched_rank() == 1) exit(3);
  if (is("session")) meet_and_close(open_session(), 0, 1);
  start_test();
  MPI_Barrier(MPI_COMM_WORLD);
}

/* Argument: "init" or "finalize", to which rank 0 comes `seconds` late. */
static void late(unsigned seconds) {
  if (is("init") && launched_rank() == 0) sleep(seconds);
  start_test();
  if (is("finalize") && world_rank == 0) sleep(seconds);
  MPI_Finalize();
  if (world_rank == 0) puts("done");
}

int main(int argc, char** argv) {
  const char* scene = argc > 1 ? argv[1] : "";
  argument = argc > 2 ? argv[2] : "";
  if (strcmp(scene, "straddle") == 0) straddle();
  if (strcmp(scene, "some") == 0) some();
  if (strcmp(scene, "leftover") == 0) leftover();
  if (strcmp(scene, "leave") == 0) leave(argc > 3);
  if (strcmp(scene, "linger") == 0) linger();
  if (strcmp(scene, "desert") == 0) desert();
  if (strcmp(scene, "late") == 0) late(argc > 3 ? (unsigned)strtol(argv[3], NULL, 10) : 0);
  return 0;
}
