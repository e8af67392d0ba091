/* MPI_T, and what the library says of its environment and its ABI. ranks: 2 1 */
#include "check.h"

static MPI_T_cvar_handle control(const char* name) {
  MPI_T_cvar_handle handle;
  int index = -1, count = 0;
  CHECK_EQUAL(MPI_T_cvar_get_index(name, &index), MPI_SUCCESS);
  CHECK_EQUAL(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count), MPI_SUCCESS);
  return handle;
}

static void descriptions(void) {
  int categories = 0, controls = 0, counters = 0, index = -1, length = 0, items = 0, value = -1;
  char name[64];
  MPI_Datatype type;
  MPI_T_enum choices;
  MPI_T_category_get_num(&categories);
  MPI_T_cvar_get_num(&controls);
  MPI_T_pvar_get_num(&counters);
  for (int i = 0; i < categories; ++i) {
    int its_controls = 0, its_counters = 0;
    length = sizeof name;
    MPI_T_category_get_info(i, name, &length, NULL, NULL, &its_controls, &its_counters, NULL);
    MPI_T_category_get_index(name, &index);
    CHECK(index == i && length == (int)strlen(name) + 1);
    controls -= its_controls;
    counters -= its_counters;
  }
  CHECK(categories > 0 && controls == 0 && counters == 0);
  CHECK_EQUAL(MPI_T_category_get_cvars(categories, 1, &index), MPI_T_ERR_INVALID_INDEX);

  MPI_T_cvar_get_index("RAILMPI_REQUIRE", &index);
  length = 0;
  MPI_T_cvar_get_info(index, name, &length, NULL, &type, &choices, NULL, NULL, NULL, NULL);
  CHECK(length == sizeof "RAILMPI_REQUIRE" && type == MPI_INT);
  MPI_T_enum_get_info(choices, &items, NULL, NULL);
  length = 3;
  MPI_T_enum_get_item(choices, 1, &value, name, &length);
  CHECK(items == 2 && value == 1 && strcmp(name, "no") == 0 && length == 3);
  CHECK_EQUAL(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &items, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
  CHECK_EQUAL(MPI_T_cvar_get_index("none such", &index), MPI_T_ERR_INVALID_NAME);

  MPI_T_event_get_num(&items);
  CHECK_EQUAL(items, 0);
  CHECK_EQUAL(MPI_T_event_get_index("none such", &index), MPI_T_ERR_INVALID_NAME);
}

static void write_controls(void) {
  static char text[4096];
  MPI_T_cvar_handle limit = control("RAILMPI_UNEXPECTED_LIMIT"), freed = limit;
  MPI_T_cvar_handle cache = control("RAILMPI_REGISTRATION_CACHE");
  int value = 0;
  CHECK_EQUAL(MPI_T_cvar_write(limit, "8M"), MPI_SUCCESS);
  CHECK_EQUAL(MPI_T_cvar_write(limit, "plenty"), MPI_T_ERR_INVALID);
  MPI_T_cvar_read(limit, text);
  CHECK(strcmp(text, "8M") == 0);
  CHECK_EQUAL(MPI_T_cvar_write(cache, &value), MPI_SUCCESS);
  value = 2;
  CHECK_EQUAL(MPI_T_cvar_write(cache, &value), MPI_T_ERR_INVALID);
  MPI_T_cvar_read(cache, &value);
  CHECK_EQUAL(value, 0);
  CHECK_EQUAL(MPI_T_cvar_write(control("RAILMPI_SSH"), "rsh"), MPI_T_ERR_CVAR_SET_NEVER);
  MPI_T_cvar_handle_free(&limit);
  CHECK(limit == MPI_T_CVAR_HANDLE_NULL);
  CHECK_EQUAL(MPI_T_cvar_read(freed, text), MPI_T_ERR_INVALID_HANDLE);
}

static MPI_T_pvar_session session;
static MPI_T_pvar_handle bytes[4];

static void watch_bytes(void) {
  const char* names[] = {"shm_bytes_sent", "rdma_bytes_sent", "tcp_bytes_sent", "ucx_bytes_sent"};
  int index = -1, count = 0;
  MPI_T_pvar_session_create(&session);
  for (int i = 0; i < LENGTH(bytes); ++i) {
    CHECK_EQUAL(MPI_T_pvar_get_index(names[i], MPI_T_PVAR_CLASS_AGGREGATE, &index), MPI_SUCCESS);
    MPI_T_pvar_handle_alloc(session, index, NULL, &bytes[i], &count);
  }
  CHECK_EQUAL(MPI_T_pvar_get_index(names[0], MPI_T_PVAR_CLASS_TIMER, &index),
              MPI_T_ERR_INVALID_NAME);
}

static unsigned long long bytes_sent(int (*read)(MPI_T_pvar_session, MPI_T_pvar_handle, void*)) {
  unsigned long long sum = 0, value = 0;
  for (int i = 0; i < LENGTH(bytes); ++i) {
    CHECK_EQUAL(read(session, bytes[i], &value), MPI_SUCCESS);
    sum += value;
  }
  return sum;
}

/* Returns what it sent to another process. */
static int pass_on(int size) {
  static char data[1000];
  MPI_Sendrecv_replace(data, size, MPI_BYTE, (world_rank + 1) % world_size, 0, MPI_ANY_SOURCE, 0,
                       MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return world_size > 1 ? size : 0;
}

static int has_value(MPI_Info info, const char* key, const char* expected) {
  char value[64] = "";
  int length = sizeof value, found = 0;
  MPI_Info_get_string(info, key, &length, value, &found);
  MPI_Info_free(&info);
  return found && strcmp(value, expected) == 0;
}

static void environment(void) {
  MPI_Info info;
  MPI_Info_create_env(3, (char*[]){"solve", "-n", "5"}, &info);
  CHECK(has_value(info, "argv", "-n 5"));
#if MPI_VERSION >= 5
  int logical_true = -1, logical_false = -1, known = 0;
  MPI_Abi_get_info(&info);
  CHECK(has_value(info, "mpi_count_size", "8"));
  MPI_Abi_get_fortran_info(&info);
  CHECK_CLASS(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
  CHECK(has_value(info, "mpi_integer_size", "4"));
  MPI_Abi_get_fortran_booleans(sizeof(int), &logical_true, &logical_false, &known);
  CHECK(known && logical_true == 1 && logical_false == 0);
  CHECK_CLASS(MPI_Abi_get_fortran_booleans(3, &logical_true, &logical_false, &known), MPI_ERR_ARG);
#endif
}

int main(void) {
  int level = -1, sent = 0;
  CHECK_EQUAL(MPI_T_cvar_get_num(&level), MPI_T_ERR_NOT_INITIALIZED);
  MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
  descriptions();
  write_controls();
  watch_bytes();

  start_test();
  return_errors();
  environment();
  CHECK_EQUAL(MPI_T_cvar_write(control("RAILMPI_TRANSPORT"), "tcp"), MPI_T_ERR_CVAR_SET_NOT_NOW);
  pass_on(10);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK_EQUAL(bytes_sent(MPI_T_pvar_read), 0);
  MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
  sent = pass_on(1000);
  CHECK_EQUAL(bytes_sent(MPI_T_pvar_readreset), sent);
  sent = pass_on(300);
  MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES);
  pass_on(20);
  MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
  sent += pass_on(7);
  finish_test();

  CHECK_EQUAL(bytes_sent(MPI_T_pvar_read), sent);
  CHECK_EQUAL(MPI_T_pvar_read(session, MPI_T_PVAR_ALL_HANDLES, &sent), MPI_T_ERR_INVALID_HANDLE);
  CHECK_EQUAL(MPI_T_pvar_reset(MPI_T_PVAR_SESSION_NULL, bytes[0]), MPI_T_ERR_INVALID_SESSION);
  CHECK_EQUAL(MPI_T_finalize(), MPI_SUCCESS);
  CHECK_EQUAL(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
  return 0;
}
