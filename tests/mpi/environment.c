/* Starting and ending, info objects, memory, and handles as integers. ranks: 2 */
#include "check.h"

static void check_phase(int initialized, int finalized) {
  char text[MPI_MAX_LIBRARY_VERSION_STRING];
  int flag, version, subversion, length;
  MPI_Initialized(&flag);
  CHECK_EQUAL(flag, initialized);
  MPI_Finalized(&flag);
  CHECK_EQUAL(flag, finalized);
  MPI_Get_version(&version, &subversion);
  CHECK(version >= MPI_VERSION);
  MPI_Get_library_version(text, &length);
  CHECK(strstr(text, "RailMPI ") != NULL && length == (int)strlen(text));
}

static void info_objects(void) {
  MPI_Info info, copy;
  char text[MPI_MAX_INFO_KEY + 1];
  int flag, number;
  MPI_Info_create(&info);
  MPI_Info_set(info, "first", "old");
  MPI_Info_set(info, "second", "two");
  MPI_Info_set(info, "first", "replaced");
  MPI_Info_dup(info, &copy);
  MPI_Info_delete(info, "first");
  MPI_Info_get_nkeys(info, &number);
  CHECK_EQUAL(number, 1);
  MPI_Info_get(info, "first", 10, text, &flag);
  CHECK(!flag);
  MPI_Info_get_nthkey(copy, 1, text);
  CHECK(strcmp(text, "second") == 0);
  MPI_Info_get_valuelen(copy, "first", &number, &flag);
  CHECK(flag && number == 8);
  MPI_Info_get(copy, "first", 3, text, &flag);
  CHECK(flag && strcmp(text, "rep") == 0);
  number = 0;
  MPI_Info_get_string(copy, "first", &number, NULL, &flag);
  CHECK(flag && number == 9);
  number = 3;
  MPI_Info_get_string(copy, "first", &number, text, &flag);
  CHECK(number == 9 && strcmp(text, "re") == 0);
  MPI_Info_free(&info);
  MPI_Info_free(&copy);
  CHECK(info == MPI_INFO_NULL);
}

static void handles_as_integers(void) {
  MPI_Comm comm;
  MPI_Request request;
  MPI_Comm_dup(MPI_COMM_SELF, &comm);
  MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, comm, &request);
  CHECK(MPI_Comm_f2c(MPI_Comm_c2f(comm)) == comm);
  CHECK(MPI_Request_f2c(MPI_Request_c2f(request)) == request);
  CHECK(MPI_Type_f2c(MPI_Type_c2f(MPI_INT)) == MPI_INT);
#if MPI_VERSION >= 5
  CHECK(MPI_Comm_fromint(MPI_Comm_toint(comm)) == comm);
  CHECK(MPI_Op_fromint(MPI_Op_toint(MPI_OP_NULL)) == MPI_OP_NULL);
#endif
  MPI_Request_free(&request);
  MPI_Comm_free(&comm);
}

int main(int argc, char** argv) {
  char text[MPI_MAX_OBJECT_NAME];
  char* memory;
  int provided, number;
  check_phase(0, 0);
  info_objects();
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Query_thread(&number);
  CHECK(provided == MPI_THREAD_SERIALIZED && number == provided);
  MPI_Is_thread_main(&number);
  CHECK(number);
  check_phase(1, 0);
  MPI_Info_get(MPI_INFO_ENV, "maxprocs", 10, text, &number);
  CHECK(number && strcmp(text, "2") == 0);
  MPI_Comm_get_name(MPI_COMM_WORLD, text, &number);
  CHECK(strcmp(text, "MPI_COMM_WORLD") == 0);

  const double start = MPI_Wtime();
  MPI_Alloc_mem(100000, MPI_INFO_NULL, &memory);
  memset(memory, 1, 100000);
  MPI_Free_mem(memory);
  CHECK(MPI_Wtime() >= start && MPI_Wtick() > 0 && MPI_Wtick() < 0.1);
  handles_as_integers();
  MPI_Finalize();
  check_phase(1, 1);
  info_objects();
  return 0;
}
