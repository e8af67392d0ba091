/* Groups, and every way to make a communicator. ranks: 4 5 7 */
#include "../check.h"

static MPI_Group world;

/* Frees the group. */
static void check_members(MPI_Group group, int count, const int* members) {
  int size, rank, expected_rank = MPI_UNDEFINED;
  MPI_Group_size(group, &size);
  CHECK_EQUAL(size, count);
  for (int i = 0; i < count; ++i) {
    MPI_Group_translate_ranks(group, 1, &i, world, &rank);
    CHECK_EQUAL(rank, members[i]);
    if (members[i] == world_rank) expected_rank = i;
  }
  MPI_Group_rank(group, &rank);
  CHECK_EQUAL(rank, expected_rank);
  MPI_Group_free(&group);
  CHECK(group == MPI_GROUP_NULL);
}

static void groups(void) {
  MPI_Group left, right, made;
  int result, ranks[3];
  MPI_Group_incl(world, 3, (int[]){3, 0, 2}, &left);
  MPI_Group_range_incl(world, 2, (int[][3]){{2, 1, -1}, {3, 3, 5}}, &right);
  MPI_Group_union(left, right, &made);
  check_members(made, 4, (int[]){3, 0, 2, 1});
  MPI_Group_intersection(right, left, &made);
  check_members(made, 2, (int[]){2, 3});
  MPI_Group_difference(left, right, &made);
  check_members(made, 1, (int[]){0});
  MPI_Group_excl(left, 1, (int[]){1}, &made);
  check_members(made, 2, (int[]){3, 2});
  MPI_Group_range_excl(left, 1, (int[][3]){{0, 2, 2}}, &made);
  check_members(made, 1, (int[]){0});
  MPI_Group_difference(left, left, &made);
  CHECK(made == MPI_GROUP_EMPTY);
  check_members(made, 0, NULL);
  MPI_Group_translate_ranks(world, 3, (int[]){1, MPI_PROC_NULL, 2}, left, ranks);
  CHECK(ranks[0] == MPI_UNDEFINED && ranks[1] == MPI_PROC_NULL && ranks[2] == 2);
  MPI_Group_compare(left, right, &result);
  CHECK_EQUAL(result, MPI_UNEQUAL);
  MPI_Group_incl(world, 3, (int[]){0, 2, 3}, &made);
  MPI_Group_compare(left, made, &result);
  CHECK_EQUAL(result, MPI_SIMILAR);
  MPI_Group_free(&made);
  check_members(left, 3, (int[]){3, 0, 2});
  check_members(right, 3, (int[]){2, 1, 3});
}

/* Checks that messages reach those whom the groups name, and frees the communicator. */
static void use_and_free(MPI_Comm comm, int expected_rank, int expected_partners) {
  MPI_Group partners;
  MPI_Request sends[16];
  int inter, rank, size, sender, expected;
  MPI_Comm_test_inter(comm, &inter);
  MPI_Comm_rank(comm, &rank);
  (inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &size);
  (inter ? MPI_Comm_remote_group : MPI_Comm_group)(comm, &partners);
  CHECK_EQUAL(rank, expected_rank);
  CHECK_EQUAL(size, expected_partners);
  for (int i = 0; i < size; ++i) MPI_Isend(&world_rank, 1, MPI_INT, i, 0, comm, &sends[i]);
  for (int i = 0; i < size; ++i) {
    MPI_Status status;
    MPI_Recv(&sender, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status);
    MPI_Group_translate_ranks(partners, 1, &status.MPI_SOURCE, world, &expected);
    CHECK_EQUAL(sender, expected);
  }
  MPI_Waitall(size, sends, MPI_STATUSES_IGNORE);
  MPI_Barrier(comm);
  MPI_Group_free(&partners);
  MPI_Comm_free(&comm);
  CHECK(comm == MPI_COMM_NULL);
}

static int compare(MPI_Comm left, MPI_Comm right) {
  int result;
  MPI_Comm_compare(left, right, &result);
  return result;
}

static void duplicates_and_splits(void) {
  MPI_Comm made;
  char name[MPI_MAX_OBJECT_NAME];
  int length, size;
  MPI_Comm_dup_with_info(MPI_COMM_WORLD, MPI_INFO_NULL, &made);
  CHECK(compare(made, made) == MPI_IDENT && compare(made, MPI_COMM_WORLD) == MPI_CONGRUENT);
  CHECK_EQUAL(compare(made, MPI_COMM_SELF), MPI_UNEQUAL);
  MPI_Comm_get_name(made, name, &length);
  CHECK_EQUAL(length, 0);
  MPI_Comm_set_name(made, "solver");
  MPI_Comm_get_name(made, name, &length);
  CHECK(length == 6 && strcmp(name, "solver") == 0);
  MPI_Comm_get_name(MPI_COMM_NULL, name, &length);
  CHECK(strcmp(name, "MPI_COMM_NULL") == 0);
  use_and_free(made, world_rank, world_size);

  MPI_Comm_split(MPI_COMM_WORLD, 5, -world_rank, &made);
  CHECK_EQUAL(compare(made, MPI_COMM_WORLD), MPI_SIMILAR);
  use_and_free(made, world_size - 1 - world_rank, world_size);
  MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2 ? MPI_UNDEFINED : 0, 0, &made);
  CHECK_EQUAL(made == MPI_COMM_NULL, world_rank % 2);
  if (made != MPI_COMM_NULL) use_and_free(made, world_rank / 2, (world_size + 1) / 2);

  char host[MPI_MAX_PROCESSOR_NAME] = "", hosts[16][MPI_MAX_PROCESSOR_NAME];
  int before = 0;
  MPI_Get_processor_name(host, &length);
  MPI_Allgather(host, sizeof host, MPI_CHAR, hosts, sizeof host, MPI_CHAR, MPI_COMM_WORLD);
  for (int i = size = 0; i < world_size; ++i) {
    if (i == world_rank) before = size;
    size += strcmp(hosts[i], host) == 0;
  }
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made);
  use_and_free(made, before, size);
}

/* Ranks that have made different numbers of communicators must still agree on a new one. */
static void from_groups(void) {
  MPI_Comm own[16], made;
  MPI_Group group;
  for (int i = 0; i < world_rank; ++i) MPI_Comm_dup(MPI_COMM_SELF, &own[i]);
  for (int left_out = 0; left_out < world_size; ++left_out) {
    MPI_Group_excl(world, 1, &left_out, &group);
    if (left_out == 2) {
      MPI_Comm_create(MPI_COMM_WORLD, group, &made);
      CHECK_EQUAL(made == MPI_COMM_NULL, world_rank == left_out);
    } else if (world_rank != left_out) {
      MPI_Comm_create_group(MPI_COMM_WORLD, group, 0, &made);
    }
    MPI_Group_free(&group);
    if (world_rank != left_out)
      use_and_free(made, world_rank - (world_rank > left_out), world_size - 1);
  }
  for (int i = 0; i < world_rank; ++i) use_and_free(own[i], 0, 1);
}

static void intercommunicators(void) {
  const int odd = world_rank % 2, odds = world_size / 2, evens = world_size - odds;
  MPI_Comm half, inter, made;
  MPI_Group group, first;
  MPI_Comm_split(MPI_COMM_WORLD, odd, 0, &half);
  MPI_Intercomm_create(half, 1, world_rank / 2 == 1 ? MPI_COMM_WORLD : MPI_COMM_NULL, 3 - odd, 4,
                       &inter);
  MPI_Comm_dup(inter, &made);
  CHECK(compare(made, inter) == MPI_CONGRUENT && compare(half, inter) == MPI_UNEQUAL);
  use_and_free(made, world_rank / 2, odd ? evens : odds);
  MPI_Intercomm_merge(inter, !odd, &made);
  use_and_free(made, world_rank / 2 + (odd ? 0 : odds), world_size);
  MPI_Comm_split(inter, world_rank / 2, 0, &made);
  CHECK_EQUAL(made == MPI_COMM_NULL, world_rank / 2 == odds);
  if (made != MPI_COMM_NULL) use_and_free(made, 0, 1);
  MPI_Comm_group(inter, &group);
  MPI_Group_incl(group, 1, (int[]){0}, &first);
  MPI_Comm_create(inter, first, &made);
  CHECK_EQUAL(made == MPI_COMM_NULL, world_rank > 1);
  if (made != MPI_COMM_NULL) use_and_free(made, 0, 1);
  MPI_Group_free(&first);
  MPI_Group_free(&group);
  MPI_Comm_free(&half);
  use_and_free(inter, world_rank / 2, odd ? evens : odds);
}

int main(void) {
  start_test();
  CHECK(world_size >= 4 && world_size <= 16);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  groups();
  duplicates_and_splits();
  from_groups();
  intercommunicators();
  MPI_Group_free(&world);
  return finish_test();
}
