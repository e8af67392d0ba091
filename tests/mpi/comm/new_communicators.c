/* Communicators made at the same time, from groups alone, and by hardware. ranks: 4 1 3 */
#include <pthread.h>

#include "../collective.h"

/* Every rank sends to itself on each, so any two with one context would swap messages. */
static void check_distinct_and_free(MPI_Comm* comms, int count) {
  MPI_Request* sends = allocate(count * sizeof *sends);
  int* numbers = allocate(count * sizeof *numbers);
  int rank = 0;
  for (int i = 0; i < count; ++i) {
    numbers[i] = i;
    MPI_Comm_rank(comms[i], &rank);
    MPI_Isend(&numbers[i], 1, MPI_INT, rank, 0, comms[i], &sends[i]);
  }
  for (int i = count; i-- > 0;) {
    int number = -1;
    MPI_Recv(&number, 1, MPI_INT, MPI_ANY_SOURCE, 0, comms[i], MPI_STATUS_IGNORE);
    CHECK_EQUAL(number, i);
  }
  MPI_Waitall(count, sends, MPI_STATUSES_IGNORE);
  for (int i = 0; i < count; ++i) {
    MPI_Barrier(comms[i]);
    MPI_Comm_free(&comms[i]);
  }
  free(sends);
  free(numbers);
}

/* A refused call counts for nothing, whether its rank repeats it or the others never made it. */
static void check_refusals(void) {
  enum { kRounds = 6 };
  MPI_Comm parent, children[2 * kRounds];
  MPI_Comm_dup(MPI_COMM_WORLD, &parent);
  MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
  for (int round = 0; round < kRounds; ++round) {
    MPI_Comm* made = &children[2 * round];
    if (world_rank == round % world_size)
      CHECK_CLASS(MPI_Comm_create(parent, MPI_GROUP_NULL, made), MPI_ERR_GROUP);
    MPI_Comm_dup(parent, made);
    if (world_rank == round % world_size) CHECK(MPI_Comm_dup(parent, NULL) != MPI_SUCCESS);
    MPI_Comm_dup(parent, made + 1);
  }
  check_distinct_and_free(children, 2 * kRounds);
  MPI_Comm_free(&parent);
}

/* Ranks start them in different orders, and with different contexts already used. */
static void check_rival_duplicates(void) {
  enum { kParents = 3, kCopies = 8 * kParents };
  MPI_Comm parents[kParents], copies[kCopies + 1];
  MPI_Request requests[kCopies];
  for (int i = 0; i < kParents; ++i) MPI_Comm_dup(MPI_COMM_WORLD, &parents[i]);
  for (int i = 0; i < world_rank; ++i) {
    MPI_Comm_dup(MPI_COMM_SELF, &copies[0]);
    MPI_Comm_free(&copies[0]);
  }
  for (int i = 0; i < kCopies; ++i) {
    const int parent = (i + world_rank) % kParents;
    const int copy = i / kParents * kParents + parent;
    MPI_Comm_idup(parents[parent], &copies[copy], &requests[copy]);
  }
  for (int i = 0; i < kParents; ++i) MPI_Comm_free(&parents[i]);
  MPI_Comm_dup(MPI_COMM_WORLD, &copies[kCopies]);
  MPI_Waitall(kCopies, requests, MPI_STATUSES_IGNORE);
  check_distinct_and_free(copies, kCopies + 1);
}

/* More than a parent gets by one agreement, among others that are agreed on one by one. Ranks that
 * a call leaves out must stay in step. */
static void check_many_children(void) {
  enum { kChildren = 700 };
  MPI_Comm children[kChildren];
  MPI_Group everyone, most;
  MPI_Comm_group(MPI_COMM_WORLD, &everyone);
  MPI_Group_excl(everyone, 1, (int[]){0}, &most);
  int made = 0;
  for (int i = 0; i < kChildren; ++i) {
    MPI_Comm* child = &children[made];
    if (i % 100 == 50) {
      MPI_Comm_create_group(MPI_COMM_WORLD, everyone, 0, child);
    } else if (i % 100 == world_rank) {
      MPI_Comm_split(MPI_COMM_WORLD, MPI_UNDEFINED, 0, child);
      MPI_Comm_dup(MPI_COMM_SELF, child);
    } else if (i % 100 < world_size) {
      MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, child);
    } else if (i % 10 == 0) {
      MPI_Comm_create(MPI_COMM_WORLD, most, child);
    } else {
      MPI_Comm_dup(MPI_COMM_WORLD, child);
    }
    made += *child != MPI_COMM_NULL;
  }
  MPI_Group_free(&most);
  MPI_Group_free(&everyone);
  check_distinct_and_free(children, made);
}

enum { kThreads = 3, kEach = 8 };

/* Makes a chain of communicators from the first, in two ways. */
static void* make_chain(void* first) {
  MPI_Comm* chain = first;
  MPI_Group everyone;
  MPI_Comm_group(chain[0], &everyone);
  for (int i = 1; i < kEach; ++i) {
    if (i % 2) MPI_Comm_dup(chain[i - 1], &chain[i]);
    if (i % 2 == 0) MPI_Comm_create_group(chain[i - 1], everyone, 0, &chain[i]);
  }
  MPI_Group_free(&everyone);
  return NULL;
}

static void check_rival_threads(void) {
  MPI_Comm comms[kThreads * kEach];
  pthread_t threads[kThreads];
  for (size_t i = 0; i < kThreads; ++i) MPI_Comm_dup(MPI_COMM_WORLD, &comms[i * kEach]);
  for (size_t i = 0; i < kThreads; ++i) {
    MPI_Comm* chain = &comms[(i + world_rank) % kThreads * kEach];
    CHECK_EQUAL(pthread_create(&threads[i], NULL, make_chain, chain), 0);
  }
  for (size_t i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  check_distinct_and_free(comms, LENGTH(comms));
}

static int has_hint(MPI_Comm comm, const char* key, const char* expected) {
  char value[32] = "";
  int length = sizeof value, found = 0;
  MPI_Info info;
  MPI_Comm_get_info(comm, &info);
  MPI_Info_get_string(info, key, &length, value, &found);
  MPI_Info_free(&info);
  return found && strcmp(value, expected) == 0;
}

static void check_hints(void) {
  MPI_Info info;
  MPI_Comm hinted, copy;
  MPI_Request request;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
  MPI_Info_set(info, "mpi_assert_exact_length", "perhaps");
  MPI_Info_set(info, "unheard_of", "true");
  MPI_Comm_idup_with_info(MPI_COMM_WORLD, info, &hinted, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(has_hint(hinted, "mpi_assert_no_any_tag", "true"));
  CHECK(has_hint(hinted, "mpi_assert_exact_length", "false"));
  CHECK(!has_hint(hinted, "unheard_of", "true"));
  MPI_Comm_dup(hinted, &copy);
  CHECK(has_hint(copy, "mpi_assert_no_any_tag", "false"));
  MPI_Comm_set_info(copy, info);
  CHECK(has_hint(copy, "mpi_assert_no_any_tag", "true"));
  MPI_Info_free(&info);
  check_distinct_and_free((MPI_Comm[]){hinted, copy}, 2);
}

static int compare(MPI_Comm one, MPI_Comm other) {
  int result = MPI_UNEQUAL;
  MPI_Comm_compare(one, other, &result);
  return result;
}

static void check_from_group(void) {
  MPI_Group everyone;
  MPI_Comm made;
  MPI_Comm_group(MPI_COMM_WORLD, &everyone);
  MPI_Comm_create_from_group(everyone, "all", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made);
  CHECK_EQUAL(compare(made, MPI_COMM_WORLD), MPI_CONGRUENT);
  CHECK_CLASS(MPI_Send(NULL, 0, MPI_INT, world_size, 0, made), MPI_ERR_RANK);
  check_distinct_and_free(&made, 1);
  MPI_Comm_create_from_group(MPI_GROUP_EMPTY, "", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made);
  CHECK(made == MPI_COMM_NULL);
  /* These go to the handler in the call, while that of MPI_COMM_WORLD would end the job. */
  CHECK_CLASS(
      MPI_Comm_create_from_group(MPI_GROUP_NULL, "", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made),
      MPI_ERR_GROUP);
  CHECK_CLASS(MPI_Comm_create_from_group(everyone, NULL, MPI_INFO_NULL, MPI_ERRORS_RETURN, &made),
              MPI_ERR_ARG);
  MPI_Group_free(&everyone);
}

static void check_from_groups(void) {
  Side side = split_world(1);
  MPI_Group local, remote;
  MPI_Comm made, copy;
  MPI_Request request;
  MPI_Comm_group(side.comm, &local);
  MPI_Comm_remote_group(side.comm, &remote);
  MPI_Intercomm_create_from_groups(
      local, side.size - 1, side.rank == side.size - 1 ? remote : MPI_GROUP_NULL, side.partners - 1,
      "two", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
  /* So that the first claims differ. */
  if (world_rank == 1) {
    MPI_Comm_dup(MPI_COMM_SELF, &copy);
    MPI_Comm_free(&copy);
  }
  MPI_Comm_idup(made, &copy, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK_EQUAL(compare(copy, side.comm), MPI_CONGRUENT);
  int others = 0;
  MPI_Allreduce(&(int){1}, &others, 1, MPI_INT, MPI_SUM, copy);
  CHECK_EQUAL(others, side.partners);
  MPI_Group_free(&local);
  MPI_Group_free(&remote);
  MPI_Comm_free(&copy);
  MPI_Comm_free(&made);
  MPI_Comm_free(&side.comm);
}

/* Zero for MPI_COMM_NULL. */
static int size_of_split(int type, const char* key, const char* value) {
  MPI_Info info;
  MPI_Comm part;
  int size = 0;
  MPI_Info_create(&info);
  MPI_Info_set(info, key, value);
  MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, info, &part);
  MPI_Info_free(&info);
  if (part == MPI_COMM_NULL) return 0;
  MPI_Comm_size(part, &size);
  MPI_Comm_free(&part);
  return size;
}

static void check_hardware(void) {
  const char* key = "mpi_hw_resource_type";
  const int on_host = size_of_split(MPI_COMM_TYPE_SHARED, key, "");
  CHECK(on_host > 0);
  CHECK_EQUAL(size_of_split(MPI_COMM_TYPE_HW_GUIDED, key, "mpi_shared_memory"), on_host);
  CHECK_EQUAL(size_of_split(MPI_COMM_TYPE_HW_GUIDED, key, "hwloc://Machine"), on_host);
  CHECK_EQUAL(size_of_split(MPI_COMM_TYPE_HW_GUIDED, key, "abacus"), 0);
  CHECK(size_of_split(MPI_COMM_TYPE_HW_UNGUIDED, key, "") < world_size);
#if MPI_VERSION > 4
  const int guided = MPI_COMM_TYPE_RESOURCE_GUIDED;
  CHECK_EQUAL(size_of_split(guided, "mpi_pset_name", "mpi://SELF"), 1);
  CHECK_EQUAL(size_of_split(guided, "mpi_pset_name", "mpi://WORLD"), world_size);
  MPI_Info resources;
  char confined[8] = "";
  int length = sizeof confined, found = 0;
  MPI_Get_hw_resource_info(&resources);
  MPI_Info_get_string(resources, "hwloc://PU", &length, confined, &found);
  CHECK(found);
  CHECK_EQUAL(size_of_split(guided, key, "hwloc://PU") > 0, strcmp(confined, "true") == 0);
  MPI_Info_free(&resources);
#endif
}

int main(void) {
  int provided = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  CHECK_EQUAL(provided, MPI_THREAD_MULTIPLE);
  MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world_size);
  check_rival_duplicates();
  check_many_children();
  check_refusals();
  check_rival_threads();
  check_hints();
  check_from_group();
  if (world_size > 1) check_from_groups();
  check_hardware();
  return finish_test();
}
