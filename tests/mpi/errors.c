/* Wrong arguments give the right class, and reach the right handler. ranks: 2 */
#include <stdint.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD

static int value;

static void wrong_messages(void) {
  MPI_Datatype loose;
  MPI_Request request;
  char text[MPI_MAX_ERROR_STRING], expected[64];
  CHECK_CLASS(MPI_Send(&value, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
  CHECK_CLASS(MPI_Send_c(&value, INT64_MAX, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
  CHECK_CLASS(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
  CHECK_CLASS(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
  CHECK_CLASS(MPI_Send(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK);
  CHECK_CLASS(MPI_Send(&value, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG);
  CHECK_CLASS(MPI_Irecv(&value, 1, MPI_INT, MPI_ROOT, 0, WORLD, &request), MPI_ERR_RANK);
  CHECK_CLASS(MPI_Irecv(&value, 1, MPI_INT, 0, -7, WORLD, &request), MPI_ERR_TAG);
  CHECK_CLASS(MPI_Irecv(&value, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG);
  CHECK_CLASS(MPI_Get_count(MPI_STATUS_IGNORE, MPI_INT, &value), MPI_ERR_ARG);
  CHECK_CLASS(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE), MPI_ERR_COUNT);
  CHECK_CLASS(MPI_Waitall(1, NULL, MPI_STATUSES_IGNORE), MPI_ERR_ARG);
  MPI_Type_contiguous(1, MPI_INT, &loose);
  CHECK_CLASS(MPI_Send(&value, 1, loose, 0, 0, WORLD), MPI_ERR_TYPE);
  MPI_Type_free(&loose);

  CHECK_EQUAL(MPI_Send(&value, 1, MPI_INT, 77, 0, WORLD), MPI_ERR_RANK);
  MPI_Error_string(MPI_ERR_RANK, text, &value);
  snprintf(expected, sizeof expected, "MPI_Send on rank %d: dest is 77", world_rank);
  CHECK(strstr(text, expected) != NULL && value == (int)strlen(text));
}

static void garbage_handles(void) {
  const uintptr_t garbage[] = {0, 77, 0x3fffff, 0xdeadbeef, UINTPTR_MAX, (uintptr_t)&value};
  for (int i = 0; i < LENGTH(garbage); ++i) {
    MPI_Request request = (MPI_Request)garbage[i];
    MPI_Message message = (MPI_Message)garbage[i];
    CHECK_CLASS(MPI_Barrier((MPI_Comm)garbage[i]), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Type_size((MPI_Datatype)garbage[i], &value), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Group_size((MPI_Group)garbage[i], &value), MPI_ERR_GROUP);
    CHECK_CLASS(MPI_Op_commutative((MPI_Op)garbage[i], &value), MPI_ERR_OP);
    CHECK_CLASS(MPI_Info_get_nkeys((MPI_Info)garbage[i], &value), MPI_ERR_INFO);
    CHECK_CLASS(MPI_Comm_delete_attr(WORLD, (int)garbage[i]), MPI_ERR_KEYVAL);
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
  }
  CHECK_CLASS(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
  CHECK_CLASS(MPI_Barrier((MPI_Comm)MPI_INT), MPI_ERR_COMM);
  CHECK_CLASS(MPI_Type_size(MPI_DATATYPE_NULL, &value), MPI_ERR_TYPE);
}

/* A freed handle stays wrong when a new object takes its place. */
static void stale_handles(void) {
  MPI_Comm comm, old_comm;
  MPI_Request request, old_request;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Irecv(&value, 1, MPI_INT, 0, 0, comm, &request);
  old_comm = comm;
  old_request = request;
  MPI_Comm_free(&comm);
  CHECK_CLASS(MPI_Comm_size(old_comm, &value), MPI_ERR_COMM);
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm_dup(WORLD, &comm);
  MPI_Recv_init(&value, 1, MPI_INT, 0, 0, comm, &request);
  CHECK_CLASS(MPI_Comm_free(&old_comm), MPI_ERR_COMM);
  CHECK_CLASS(MPI_Request_free(&old_request), MPI_ERR_REQUEST);
  MPI_Request_free(&request);
  MPI_Comm_free(&comm);
}

static void wrong_objects(void) {
  MPI_Comm comm = WORLD;
  MPI_Group group, made;
  MPI_Info info;
  char key[MPI_MAX_INFO_KEY + 2] = "";
  CHECK_CLASS(MPI_Init(NULL, NULL), MPI_ERR_OTHER);
  CHECK_CLASS(MPI_Comm_free(&comm), MPI_ERR_COMM);
  CHECK_CLASS(MPI_Comm_free(NULL), MPI_ERR_ARG);
  CHECK_CLASS(MPI_Comm_remote_size(WORLD, &value), MPI_ERR_COMM);
  CHECK_CLASS(MPI_Intercomm_create(WORLD, 0, WORLD, 9, 0, &comm),
              world_rank == 0 ? MPI_ERR_RANK : MPI_ERR_ARG);
  MPI_Comm_group(WORLD, &group);
  CHECK_CLASS(MPI_Group_incl(group, 2, (int[]){1, 1}, &made), MPI_ERR_RANK);
  CHECK_CLASS(MPI_Group_excl(group, 3, (int[]){0, 1, 0}, &made), MPI_ERR_RANK);
  CHECK_CLASS(MPI_Group_excl(group, 1, (int[]){2}, &made), MPI_ERR_RANK);
  CHECK_CLASS(MPI_Group_range_incl(group, 1, (int[][3]){{0, 1, 0}}, &made), MPI_ERR_ARG);
  CHECK_CLASS(MPI_Comm_create(MPI_COMM_SELF, group, &comm), MPI_ERR_GROUP);
  MPI_Group_free(&group);
  MPI_Info_create(&info);
  memset(key, 'k', sizeof key - 1);
  CHECK_CLASS(MPI_Info_set(info, key, "value"), MPI_ERR_INFO_KEY);
  CHECK_CLASS(MPI_Info_delete(info, "absent"), MPI_ERR_INFO_NOKEY);
  MPI_Info_free(&info);
  if (!kLenient) CHECK_CLASS(MPI_Free_mem(&value), MPI_ERR_BASE);
  CHECK_CLASS(MPI_Error_class(-3, &value), MPI_ERR_ARG);
}

static MPI_Comm handled_comm;
static int handled_code;

static void note_error(MPI_Comm* comm, int* code, ...) {
  handled_comm = *comm;
  handled_code = *code;
}

static void own_handlers_and_codes(void) {
  MPI_Errhandler handler;
  MPI_Comm parent, comm;
  MPI_Request request;
  char text[MPI_MAX_ERROR_STRING];
  int error_class, code;
  MPI_Comm_dup(MPI_COMM_SELF, &parent);
  MPI_Comm_create_errhandler(note_error, &handler);
  MPI_Comm_set_errhandler(parent, handler);
  MPI_Errhandler_free(&handler);
  MPI_Comm_dup(parent, &comm);
  MPI_Comm_free(&parent);
  MPI_Irecv(NULL, 0, MPI_INT, 0, 0, comm, &request);
  MPI_Send(&value, 1, MPI_INT, 0, 0, comm);
  CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
  CHECK(handled_comm == comm && handled_code == MPI_ERR_TRUNCATE && request == MPI_REQUEST_NULL);

  MPI_Add_error_class(&error_class);
  MPI_Add_error_code(error_class, &code);
  MPI_Add_error_string(code, "the mesh is tangled");
  CHECK_CLASS(MPI_Comm_call_errhandler(comm, code), MPI_SUCCESS);
  CHECK(handled_code == code && code > MPI_ERR_LASTCODE && class_of(code) == error_class);
  MPI_Error_string(code, text, &value);
  CHECK(strcmp(text, "the mesh is tangled") == 0);
#if MPI_VERSION >= 5
  CHECK_CLASS(MPI_Remove_error_class(error_class), MPI_ERR_ARG);
  MPI_Remove_error_string(code);
  MPI_Remove_error_code(code);
  CHECK_CLASS(MPI_Remove_error_class(error_class), MPI_SUCCESS);
#endif
  MPI_Comm_get_errhandler(comm, &handler);
  CHECK_CLASS(MPI_Errhandler_free(&handler), MPI_SUCCESS);
  MPI_Comm_free(&comm);
}

int main(void) {
  start_test();
  /* Errors of no communicator go to this handler too, until MPI_COMM_SELF has its own. */
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  garbage_handles();
  return_errors();
  wrong_messages();
  stale_handles();
  wrong_objects();
  own_handlers_and_codes();
  finish_test();
  CHECK_CLASS(MPI_Barrier(WORLD), MPI_ERR_OTHER);
  CHECK_CLASS(MPI_Finalize(), MPI_ERR_OTHER);
  return 0;
}
