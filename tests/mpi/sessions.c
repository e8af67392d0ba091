/* Sessions before, beside and after MPI_Init. ranks: 3 1 */
#include "check.h"

static int handled;

static void handler(MPI_Session* session, int* code, ...) {
  handled = *session == MPI_SESSION_NULL ? -*code : *code;
}

static void check_value(MPI_Info info, const char* key, const char* expected) {
  char value[100] = "";
  int length = sizeof value, found = 0;
  MPI_Info_get_string(info, key, &length, value, &found);
  CHECK(found && strcmp(value, expected) == 0);
}

static MPI_Session open_session(void) {
  MPI_Session session;
  CHECK_EQUAL(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session), MPI_SUCCESS);
  return session;
}

static MPI_Comm comm_of(MPI_Session session, const char* set) {
  MPI_Group group;
  MPI_Comm comm;
  MPI_Group_from_session_pset(session, set, &group);
  MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
  MPI_Group_free(&group);
  return comm;
}

static void count_ranks(MPI_Session session) {
  MPI_Comm comm = comm_of(session, "mpi://WORLD");
  int count = 1;
  MPI_Comm_rank(comm, &world_rank);
  MPI_Comm_size(comm, &world_size);
  MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, comm);
  CHECK_EQUAL(count, world_size);
  MPI_Comm_free(&comm);
}

static void hints_and_errors(void) {
  MPI_Session session, freed;
  MPI_Errhandler errhandler;
  MPI_Info info, used;
  MPI_Group group;
  char name[MPI_MAX_PSET_NAME_LEN];
  int sets = 0, length = 0;
  MPI_Session_create_errhandler(handler, &errhandler);
  MPI_Info_create(&info);
  MPI_Info_set(info, "thread_level", "many");
  CHECK_CLASS(MPI_Session_init(info, errhandler, &session), MPI_ERR_INFO_VALUE);
  CHECK_EQUAL(handled, -MPI_ERR_INFO_VALUE);
  MPI_Info_set(info, "thread_level", "MPI_THREAD_SINGLE");
  MPI_Info_set(info, "mpi_memory_alloc_kinds", "cuda,mpi:alloc_mem,system");
  MPI_Session_init(info, errhandler, &session);
  MPI_Errhandler_free(&errhandler);
  MPI_Info_free(&info);
  MPI_Session_get_info(session, &used);
  check_value(used, "thread_level", "MPI_THREAD_SINGLE");
  check_value(used, "mpi_memory_alloc_kinds", "mpi:alloc_mem,system,mpi");
  MPI_Info_free(&used);

  MPI_Session_get_num_psets(session, MPI_INFO_NULL, &sets);
  MPI_Session_get_nth_pset(session, MPI_INFO_NULL, sets - 1, &length, NULL);
  CHECK_EQUAL(length, sizeof "mpi://SELF");
  MPI_Session_get_nth_pset(session, MPI_INFO_NULL, sets - 1, &length, name);
  MPI_Session_get_pset_info(session, name, &used);
  check_value(used, "mpi_size", "1");
  MPI_Info_free(&used);
  CHECK_CLASS(MPI_Group_from_session_pset(session, "mpi://MOON", &group), MPI_ERR_ARG);
  CHECK_EQUAL(handled, MPI_ERR_ARG);
  count_ranks(session);
  freed = session;
  MPI_Session_finalize(&session);
  CHECK(session == MPI_SESSION_NULL && freed != session);
}

/* Rank 0 has no session for a while, and the others always have one. */
static void out_of_step(void) {
  MPI_Session first = open_session(), second;
  count_ranks(first);
  if (world_rank == 0) MPI_Session_finalize(&first);
  second = open_session();
  count_ranks(second);
  if (world_rank != 0) MPI_Session_finalize(&first);
  MPI_Session_finalize(&second);
}

#if MPI_VERSION >= 5
static void session_buffer(MPI_Session session) {
  MPI_Comm comm = comm_of(session, "mpi://SELF"), part;
  int value = 5, size = -1;
  void* address = NULL;
  MPI_Comm_split(comm, 0, 0, &part);
  MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0);
  CHECK_CLASS(MPI_Bsend(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF), MPI_ERR_BUFFER);
  CHECK_CLASS(MPI_Bsend(&value, 1, MPI_INT, 0, 0, part), MPI_SUCCESS);
  MPI_Recv(&size, 1, MPI_INT, 0, 0, part, MPI_STATUS_IGNORE);
  CHECK_EQUAL(size, value);
  MPI_Session_flush_buffer(session);
  MPI_Session_detach_buffer(session, &address, &size);
  CHECK(address == MPI_BUFFER_AUTOMATIC);
  MPI_Comm_free(&part);
  MPI_Comm_free(&comm);
}
#endif

int main(void) {
  MPI_Session session, freed;
  int flag = 1;
  hints_and_errors();
  out_of_step();
  MPI_Initialized(&flag);
  CHECK(!flag);

  start_test();
  return_errors();
  freed = session = open_session();
  count_ranks(session);
#if MPI_VERSION >= 5
  session_buffer(session);
#endif
  MPI_Session_finalize(&session);
  CHECK_CLASS(MPI_Session_finalize(&freed), MPI_ERR_SESSION);
  finish_test();

  /* This one starts the engine anew. */
  session = open_session();
  count_ranks(session);
  return MPI_Session_finalize(&session);
}
