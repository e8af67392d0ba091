/* Attributes and their callbacks, also during MPI_Finalize. ranks: 2 */
#include "../check.h"

static char letters[] = "abcdef";
static char deleted[16];
static int refusal = MPI_SUCCESS;

static int copy_next_letter(MPI_Comm comm, int key, void* state, void* value, void* copy,
                            int* flag) {
  CHECK(comm != MPI_COMM_NULL && key != MPI_KEYVAL_INVALID && state == deleted);
  *(char**)copy = (char*)value + 1;
  *flag = 1;
  return refusal;
}

static int note_deletion(MPI_Comm comm, int key, void* value, void* state) {
  int finalized, size = 0;
  MPI_Finalized(&finalized);
  MPI_Comm_size(comm, &size);
  CHECK(!finalized && size > 0 && key != MPI_KEYVAL_INVALID);
  if (refusal == MPI_SUCCESS) strncat(state, value, 1);
  return refusal;
}

static int note_type_deletion(MPI_Datatype type, int key, void* value, void* state) {
  CHECK(type != MPI_DATATYPE_NULL);
  return note_deletion(MPI_COMM_SELF, key, value, state);
}

static void expect_deleted(const char* expected) {
  CHECK(strcmp(deleted, expected) == 0);
  deleted[0] = '\0';
}

static void* attribute(MPI_Comm comm, int key) {
  void* value = NULL;
  int found = -1;
  MPI_Comm_get_attr(comm, key, &value, &found);
  CHECK_EQUAL(found, value != NULL);
  return value;
}

static void on_communicators(void) {
  MPI_Comm comm, copy;
  int own, kept, dropped;
  MPI_Comm_create_keyval(copy_next_letter, note_deletion, &own, deleted);
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &kept, NULL);
  MPI_Keyval_create(MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN, &dropped, NULL);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_attr(comm, own, &letters[0]);
  MPI_Comm_set_attr(comm, own, &letters[1]);
  expect_deleted("a");
  MPI_Comm_set_attr(comm, kept, &letters[4]);
  MPI_Attr_put(comm, dropped, &letters[5]);
  MPI_Comm_dup(comm, &copy);
  CHECK(attribute(copy, own) == &letters[2] && attribute(copy, kept) == &letters[4]);
  CHECK(attribute(copy, dropped) == NULL && attribute(comm, dropped) == &letters[5]);
  MPI_Comm_delete_attr(copy, own);
  expect_deleted("c");
  MPI_Comm_free(&copy);

  refusal = MPI_ERR_OTHER;
  CHECK_CLASS(MPI_Comm_dup(comm, &copy), MPI_ERR_OTHER);
  CHECK_CLASS(MPI_Comm_free(&comm), MPI_ERR_OTHER);
  refusal = MPI_SUCCESS;
  MPI_Comm_free_keyval(&own);
  CHECK_EQUAL(own, MPI_KEYVAL_INVALID);
  MPI_Comm_free(&comm);
  expect_deleted("b");
  MPI_Comm_free_keyval(&kept);
  MPI_Keyval_free(&dropped);
}

static int free_own_key(MPI_Comm comm, int key, void* value, void* state) {
  note_deletion(comm, key, value, state);
  return MPI_Comm_free_keyval(&key);
}

static void key_freed_by_each_attribute(void) {
  MPI_Comm comm, copy;
  int key;
  MPI_Comm_create_keyval(copy_next_letter, free_own_key, &key, deleted);
  MPI_Comm_dup(MPI_COMM_SELF, &comm);
  MPI_Comm_set_attr(comm, key, letters);
  MPI_Comm_dup(comm, &copy);
  CHECK_CLASS(MPI_Comm_free(&comm), MPI_SUCCESS);
  CHECK_CLASS(MPI_Comm_free(&copy), MPI_SUCCESS);
  expect_deleted("ab");
  CHECK_CLASS(MPI_Comm_free_keyval(&key), MPI_ERR_KEYVAL);
}

static void on_datatypes(void) {
  MPI_Datatype copy;
  void* value;
  int key, found;
  MPI_Type_create_keyval(MPI_TYPE_DUP_FN, note_type_deletion, &key, deleted);
  CHECK_CLASS(MPI_Comm_set_attr(MPI_COMM_WORLD, key, letters), MPI_ERR_KEYVAL);
  MPI_Type_set_attr(MPI_INT, key, &letters[3]);
  MPI_Type_dup(MPI_INT, &copy);
  MPI_Type_get_attr(copy, key, &value, &found);
  CHECK(found && value == &letters[3]);
  MPI_Type_free(&copy);
  MPI_Type_delete_attr(MPI_INT, key);
  expect_deleted("dd");
  MPI_Type_free_keyval(&key);
}

static void predefined(void) {
  const int tag = *(int*)attribute(MPI_COMM_WORLD, MPI_TAG_UB);
  MPI_Status status;
  CHECK(tag >= 32767);
  MPI_Sendrecv(NULL, 0, MPI_INT, 1 - world_rank, tag, NULL, 0, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG,
               MPI_COMM_WORLD, &status);
  CHECK_EQUAL(status.MPI_TAG, tag);
  CHECK_EQUAL(*(int*)attribute(MPI_COMM_WORLD, MPI_HOST), MPI_PROC_NULL);
  CHECK_EQUAL(*(int*)attribute(MPI_COMM_WORLD, MPI_IO), MPI_ANY_SOURCE);
  CHECK_EQUAL(*(int*)attribute(MPI_COMM_WORLD, MPI_APPNUM), 0);
  CHECK_EQUAL(*(int*)attribute(MPI_COMM_WORLD, MPI_WTIME_IS_GLOBAL), 0);
  CHECK(*(int*)attribute(MPI_COMM_WORLD, MPI_LASTUSEDCODE) >= MPI_ERR_LASTCODE);
  CHECK_CLASS(MPI_Comm_set_attr(MPI_COMM_WORLD, MPI_TAG_UB, letters), MPI_ERR_KEYVAL);
}

int main(void) {
  start_test();
  return_errors();
  on_communicators();
  key_freed_by_each_attribute();
  on_datatypes();
  predefined();
  for (int i = 0; i < 3; ++i) {
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note_deletion, &key, deleted);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &letters[i]);
    MPI_Comm_free_keyval(&key);
  }
  finish_test();
  expect_deleted("cba");
  return 0;
}
