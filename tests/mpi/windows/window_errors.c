/* What hangs on a window, and the calls that it refuses. ranks: 2 1 */
#include "../window.h"

enum { kSize = 8192 };

static int handled, deleted;

static void count_error(MPI_Win* win, int* code, ...) {
  CHECK(*win != MPI_WIN_NULL && *code != MPI_SUCCESS);
  ++handled;
}

static int count_deletion(MPI_Win win, int key, void* value, void* state) {
  CHECK(win != MPI_WIN_NULL && key != MPI_KEYVAL_INVALID && value == state);
  ++deleted;
  return MPI_SUCCESS;
}

static void* attribute(MPI_Win win, int key) {
  void* value = NULL;
  int found = 0;
  MPI_Win_get_attr(win, key, &value, &found);
  CHECK(found);
  return value;
}

static void check_hint(MPI_Win win, const char* key, const char* expected) {
  char value[32] = "";
  int room = sizeof value, found = 0;
  MPI_Info hints;
  MPI_Win_get_info(win, &hints);
  MPI_Info_get_string(hints, key, &room, value, &found);
  CHECK(found && strcmp(value, expected) == 0);
  MPI_Info_free(&hints);
}

static void belongings(const Window* window) {
  MPI_Win win = window->win;
  const int dynamic = window->flavor == MPI_WIN_FLAVOR_DYNAMIC;
  CHECK(attribute(win, MPI_WIN_BASE) == (dynamic ? MPI_BOTTOM : window->base));
  CHECK_EQUAL(*(MPI_Aint*)attribute(win, MPI_WIN_SIZE), dynamic ? 0 : kSize);
  CHECK_EQUAL(*(int*)attribute(win, MPI_WIN_DISP_UNIT), 1);
  CHECK_EQUAL(*(int*)attribute(win, MPI_WIN_CREATE_FLAVOR), window->flavor);
  CHECK_EQUAL(*(int*)attribute(win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
  CHECK_CLASS(MPI_Win_set_attr(win, MPI_WIN_BASE, NULL), MPI_ERR_KEYVAL);
  CHECK_CLASS(MPI_Win_delete_attr(win, MPI_TAG_UB), MPI_ERR_KEYVAL);
  int key;
  MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &key, &deleted);
  MPI_Win_set_attr(win, key, &deleted);
  CHECK(attribute(win, key) == &deleted);
  MPI_Win_free_keyval(&key);

  char name[MPI_MAX_OBJECT_NAME];
  int length;
  MPI_Win_set_name(win, "halo");
  MPI_Win_get_name(MPI_Win_f2c(MPI_Win_c2f(win)), name, &length);
  CHECK(length == 4 && strcmp(name, "halo") == 0);

  MPI_Info hints;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "accumulate_ordering", "rar,waw");
  MPI_Info_set(hints, "no_locks", "perhaps");
  MPI_Win_set_info(win, hints);
  MPI_Info_free(&hints);
  check_hint(win, "accumulate_ordering", "rar,waw");
  check_hint(win, "no_locks", "false");
}

static void wrong_synchronisation(Window* window) {
  MPI_Win win = window->win;
  const MPI_Aint start = window->start[0];
  int value;
  CHECK_CLASS(MPI_Get(&value, 1, MPI_INT, 0, start, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
  CHECK_CLASS(MPI_Win_unlock(0, win), MPI_ERR_RMA_SYNC);
  CHECK_CLASS(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
  CHECK_CLASS(MPI_Win_flush(0, win), MPI_ERR_RMA_SYNC);
  CHECK_CLASS(MPI_Win_flush_local_all(win), MPI_ERR_RMA_SYNC);
  CHECK_CLASS(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
  CHECK_CLASS(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
  CHECK_CLASS(MPI_Win_lock(-7, 0, 0, win), MPI_ERR_LOCKTYPE);
  CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, world_size, 0, win), MPI_ERR_RANK);
  CHECK_CLASS(MPI_Win_fence(1 << 20, win), MPI_ERR_ASSERT);

  MPI_Win_fence(0, win);
  MPI_Get(&value, 1, MPI_INT, 0, start, 1, MPI_INT, win);
  CHECK_CLASS(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
  MPI_Win_fence(0, win);
  CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), MPI_SUCCESS);
  CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), MPI_ERR_RMA_SYNC);
  CHECK_CLASS(MPI_Win_start(MPI_GROUP_EMPTY, 0, win), MPI_ERR_RMA_SYNC);
  CHECK_CLASS(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
  if (!kLenient) CHECK_CLASS(MPI_Win_free(&window->win), MPI_ERR_RMA_SYNC);
  MPI_Win_unlock(0, win);
  CHECK_CLASS(MPI_Get(&value, 1, MPI_INT, 0, start, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
}

static void wrong_operations(const Window* window) {
  MPI_Win win = window->win;
  const MPI_Aint start = window->start[0];
  int ints[2] = {0};
  double real = 0;
  MPI_Win_lock_all(0, win);
  CHECK_CLASS(MPI_Put(ints, 1, MPI_INT, -5, start, 1, MPI_INT, win), MPI_ERR_RANK);
  CHECK_CLASS(MPI_Put(ints, 1, MPI_INT, world_size, start, 1, MPI_INT, win), MPI_ERR_RANK);
  CHECK_CLASS(MPI_Put(ints, 1, MPI_INT, 0, start, -1, MPI_INT, win), MPI_ERR_COUNT);
  CHECK_CLASS(MPI_Put(NULL, 1, MPI_INT, 0, start, 1, MPI_INT, win), MPI_ERR_BUFFER);
  CHECK_CLASS(MPI_Put(ints, 2, MPI_INT, 0, start, 1, MPI_INT, win), MPI_ERR_TRUNCATE);
  CHECK_CLASS(MPI_Get(ints, 1, MPI_INT, 0, start, 2, MPI_INT, win), MPI_ERR_TRUNCATE);
  CHECK_CLASS(MPI_Accumulate(ints, 1, MPI_INT, 0, start, 1, MPI_FLOAT, MPI_SUM, win), MPI_ERR_TYPE);
  CHECK_CLASS(MPI_Accumulate(ints, 1, MPI_INT, 0, start, 1, MPI_INT, MPI_NO_OP, win), MPI_ERR_OP);
  CHECK_CLASS(MPI_Fetch_and_op(&real, ints, MPI_DOUBLE, 0, start, MPI_BXOR, win), MPI_ERR_OP);
  CHECK_CLASS(MPI_Compare_and_swap(&real, &real, ints, MPI_DOUBLE, 0, start, win),
              kLenient ? MPI_SUCCESS : MPI_ERR_TYPE);
  MPI_Win_unlock_all(win);
}

/* An origin knows the bounds of all but a dynamic window, whose target says so by the flush. */
static void check_refused(const Window* window, int code) {
  const int flushed = MPI_Win_flush(next_rank(), window->win);
  const int late = window->flavor == MPI_WIN_FLAVOR_DYNAMIC;
  CHECK_CLASS(late ? flushed : code, MPI_ERR_RMA_RANGE);
  CHECK_EQUAL(late ? code : flushed, MPI_SUCCESS);
}

static void out_of_range(const Window* window) {
  MPI_Win win = window->win;
  const int next = next_rank();
  const MPI_Aint start = window->start[next], last = start + kSize - 3;
  char* data = allocate(kSize);
  int ints[3] = {1, 2, 3};
  MPI_Datatype backwards;
  MPI_Type_vector(2, 1, -2, MPI_INT, &backwards);
  MPI_Type_commit(&backwards);
  fill_pattern(data, kSize, 0);
  MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
  check_refused(window, MPI_Put(ints, 1, MPI_INT, next, last, 1, MPI_INT, win));
  check_refused(window, MPI_Put(data, kSize, MPI_BYTE, next, start + 1, kSize, MPI_BYTE, win));
  check_refused(window, MPI_Put(ints, 2, MPI_INT, next, start + 4, 1, backwards, win));
  check_refused(window, MPI_Get(data, kSize, MPI_BYTE, next, start + 1, kSize, MPI_BYTE, win));
  check_refused(window, MPI_Accumulate(ints, 1, MPI_INT, next, last, 1, MPI_INT, MPI_SUM, win));
  check_refused(window, MPI_Compare_and_swap(ints, &ints[1], &ints[2], MPI_INT, next, last, win));
  CHECK_EQUAL(MPI_Win_unlock(next, win), MPI_SUCCESS);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(has_pattern(data, kSize, 0) && ints[2] == 3);
  memset(data, 0, kSize);
  CHECK(memcmp(window->base, data, kSize) == 0);
  MPI_Type_free(&backwards);
  free(data);
}

static void wrong_attachments(const Window* window) {
  char* inside = (char*)window->base + 8;
  const int dynamic = window->flavor == MPI_WIN_FLAVOR_DYNAMIC;
  CHECK_CLASS(MPI_Win_attach(window->win, inside, 8),
              dynamic ? MPI_ERR_RMA_ATTACH : MPI_ERR_RMA_FLAVOR);
  CHECK_CLASS(MPI_Win_detach(window->win, inside), dynamic ? MPI_SUCCESS : MPI_ERR_RMA_FLAVOR);
  if (dynamic) CHECK_EQUAL(MPI_Win_detach(window->win, window->base), MPI_SUCCESS);
}

static void wrong_creation(void) {
  MPI_Win win;
  void* base;
  CHECK_CLASS(MPI_Win_create(&base, -1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_SIZE);
  CHECK_CLASS(MPI_Win_allocate(8, 0, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_ERR_DISP);
  /* One rank asks for too much, and all learn of it. */
  const MPI_Aint size = world_rank == world_size - 1 ? (MPI_Aint)1 << 60 : 8;
  CHECK_CLASS(MPI_Win_allocate(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win),
              MPI_ERR_NO_MEM);
  CHECK_CLASS(MPI_Win_fence(0, MPI_WIN_NULL), MPI_ERR_WIN);
}

int main(void) {
  start_test();
  return_errors();
  wrong_creation();
  MPI_Errhandler handler;
  MPI_Win_create_errhandler(count_error, &handler);
  for (int i = 0; i < LENGTH(kFlavors); ++i) {
    Window window = open_window(kFlavors[i], kSize);
    MPI_Win_set_errhandler(window.win, handler);
    handled = 0;
    MPI_Win_call_errhandler(window.win, MPI_ERR_OTHER);
    belongings(&window);
    CHECK_EQUAL(handled, 3);
    wrong_synchronisation(&window);
    wrong_operations(&window);
    out_of_range(&window);
    wrong_attachments(&window);
    close_window(&window);
    CHECK_EQUAL(deleted, i + 1);
  }
  MPI_Errhandler_free(&handler);
  return finish_test();
}
