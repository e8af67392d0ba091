/* A few calls of each family between two ranks, small and large. calls.F90 and calls.mpi4py make
 * the same calls. Only two doubles of a message are checked, so that the time is the calls'. */
#include <mpi.h>
#include <stdio.h>

#include "../timing/timing.h"

/* Sizes are in doubles. A vector takes two of every three, with double count - 1 among them. */
enum { kSmall = 2, kLarge = 32768, kMessages = 16 };

static int rank, other, count;
static double out[kMessages * kLarge], in[kMessages * kLarge], exposed[kLarge], stamp;
static MPI_Datatype vector;
static MPI_Group group;
static MPI_Win window;
static MPI_File file;

static void expect_ends(int first, int last, double wanted) {
  expect(in[first], wanted);
  expect(in[last], wanted);
}

static void pingpong(void) {
  MPI_Status status;
  if (rank == 0) MPI_Send(out, count, MPI_DOUBLE, other, 0, MPI_COMM_WORLD);
  MPI_Recv(in, count, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, &status);
  if (rank == 1) MPI_Send(out, count, MPI_DOUBLE, other, 0, MPI_COMM_WORLD);
  expect_ends(0, count - 1, stamp);
}

/* As mpi4py does for an object, whose size the receiver does not know. */
static void probed(void) {
  MPI_Message message;
  MPI_Status status;
  int length;
  if (rank == 0) MPI_Send(out, count, MPI_DOUBLE, other, 0, MPI_COMM_WORLD);
  MPI_Mprobe(other, 0, MPI_COMM_WORLD, &message, &status);
  MPI_Get_count(&status, MPI_DOUBLE, &length);
  MPI_Mrecv(in, length, MPI_DOUBLE, &message, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(out, count, MPI_DOUBLE, other, 0, MPI_COMM_WORLD);
  expect_ends(0, count - 1, stamp);
}

static void waitall(void) {
  MPI_Request requests[2 * kMessages];
  MPI_Status statuses[2 * kMessages];
  for (int i = 0; i < kMessages; ++i) {
    MPI_Irecv(in + i * count, count, MPI_DOUBLE, other, i, MPI_COMM_WORLD, &requests[i]);
  }
  for (int i = 0; i < kMessages; ++i) {
    MPI_Isend(out + i * count, count, MPI_DOUBLE, other, i, MPI_COMM_WORLD,
              &requests[kMessages + i]);
  }
  MPI_Waitall(2 * kMessages, requests, statuses);
  expect_ends(0, count - 1, stamp);
}

static void make_vector(MPI_Datatype* type) {
  MPI_Type_vector(count / 2, 2, 3, MPI_DOUBLE, type);
  MPI_Type_commit(type);
}

static void commit(void) {
  MPI_Datatype type;
  make_vector(&type);
  MPI_Type_free(&type);
}

static void exchange_vector(void) {
  MPI_Sendrecv(out, 1, vector, other, 0, in, 1, vector, other, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  expect_ends(0, count - 1, stamp);
}

static void pack(void) {
  int position = 0;
  MPI_Pack(out, 1, vector, in, sizeof in, &position, MPI_COMM_WORLD);
  expect_ends(0, count - 1 - count / 3, stamp);
}

static void allreduce(void) {
  MPI_Allreduce(out, in, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  expect_ends(0, count - 1, 2 * stamp);
}

static void alltoallw(void) {
  const int counts[] = {count, count}, offsets[] = {0, count * (int)sizeof(double)};
  const MPI_Datatype types[] = {MPI_DOUBLE, MPI_DOUBLE};
  out[count] = out[2 * count - 1] = stamp;
  MPI_Alltoallw(out, counts, offsets, types, in, counts, offsets, types, MPI_COMM_WORLD);
  expect_ends(other * count, other * count + count - 1, stamp);
}

static void put_get(void) {
  MPI_Put(out, count, MPI_DOUBLE, other, 0, count, MPI_DOUBLE, window);
  MPI_Win_flush(other, window);
  MPI_Get(in, count, MPI_DOUBLE, other, 0, count, MPI_DOUBLE, window);
  MPI_Win_flush(other, window);
  expect_ends(0, count - 1, stamp);
}

static void accumulate(void) {
  MPI_Accumulate(out, count, MPI_DOUBLE, other, 0, count, MPI_DOUBLE, MPI_MAX, window);
  MPI_Win_flush(other, window);
  MPI_Get(in, 1, MPI_DOUBLE, other, count - 1, 1, MPI_DOUBLE, window);
  MPI_Win_flush(other, window);
  expect(in[0], stamp);
}

static void independent(void) {
  const MPI_Offset offset = rank * count * (MPI_Offset)sizeof(double);
  MPI_File_write_at(file, offset, out, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
  MPI_File_read_at(file, offset, in, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
  expect_ends(0, count - 1, stamp);
}

static void collective(void) {
  const MPI_Offset offset = rank * count * (MPI_Offset)sizeof(double);
  MPI_File_write_at_all(file, offset, out, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
  MPI_File_read_at_all(file, offset, in, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
  expect_ends(0, count - 1, stamp);
}

/* A library may put off work until a communicator is first used. */
static void use_and_free(MPI_Comm comm) {
  MPI_Barrier(comm);
  MPI_Comm_free(&comm);
}

static void duplicate(void) {
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  use_and_free(comm);
}

static void split(void) {
  MPI_Comm comm;
  MPI_Comm_split(MPI_COMM_WORLD, 0, other, &comm);
  use_and_free(comm);
}

static void create_group(void) {
  MPI_Comm comm;
  MPI_Comm_create_group(MPI_COMM_WORLD, group, 0, &comm);
  use_and_free(comm);
}

static void cart(void) {
  const int length = 2, periodic = 1;
  MPI_Comm comm;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &length, &periodic, 0, &comm);
  use_and_free(comm);
}

static void subgroup(void) {
  MPI_Group alone;
  int place;
  MPI_Group_incl(group, 1, &rank, &alone);
  MPI_Group_rank(alone, &place);
  MPI_Group_free(&alone);
  expect(place, 0);
}

/* What a binding or a library asks before it makes a call. */
static void inquire(void) {
  int own, ranks, bytes;
  MPI_Comm_rank(MPI_COMM_WORLD, &own);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Type_size(MPI_DOUBLE, &bytes);
  expect(own + ranks + bytes, rank + 10);
}

static void create_window(void) {
  MPI_Win made;
  MPI_Win_create(exposed, count * sizeof(double), sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD,
                 &made);
  MPI_Win_free(&made);
}

static void allocate(MPI_Win* made) {
  void* memory;
  MPI_Win_allocate(count * sizeof(double), sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &memory,
                   made);
}

static void allocate_window(void) {
  MPI_Win made;
  allocate(&made);
  MPI_Win_free(&made);
}

static void run(const char* name, const char* size, void (*call)(void)) {
  char full[64];
  snprintf(full, sizeof full, "%s%s", name, size);
  if (!begin_case(full)) return;
  for (long calls = next_batch(); calls > 0; calls = next_batch()) {
    for (long i = 0; i < calls; ++i) {
      out[0] = out[count - 1] = ++stamp;
      call();
    }
  }
}

static void run_sized(const char* size, int doubles) {
  count = doubles;
  run("messages.pingpong", size, pingpong);
  run("messages.probed", size, probed);
  run("messages.waitall", size, waitall);
  make_vector(&vector);
  run("datatypes.commit", size, commit);
  run("datatypes.sendrecv", size, exchange_vector);
  run("datatypes.pack", size, pack);
  MPI_Type_free(&vector);
  run("collectives.allreduce", size, allreduce);
  run("collectives.alltoallw", size, alltoallw);
  allocate(&window);
  MPI_Win_lock_all(0, window);
  MPI_Put(out, count, MPI_DOUBLE, other, 0, count, MPI_DOUBLE, window);
  MPI_Win_flush(other, window);
  run("one-sided.put-get", size, put_get);
  run("one-sided.accumulate", size, accumulate);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  MPI_File_open(MPI_COMM_WORLD, "calls.data",
                MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  run("files.independent", size, independent);
  run("files.collective", size, collective);
  MPI_File_close(&file);
  run("windows.create", size, create_window);
  run("windows.allocate", size, allocate_window);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  other = 1 - rank;
  start_timing();
  run_sized(".small", kSmall);
  run_sized(".large", kLarge);
  MPI_Comm_group(MPI_COMM_WORLD, &group);
  run("communicators.dup", "", duplicate);
  run("communicators.split", "", split);
  run("communicators.create-group", "", create_group);
  run("communicators.cart", "", cart);
  run("groups.incl", "", subgroup);
  run("inquiries.sizes", "", inquire);
  MPI_Group_free(&group);
  return MPI_Finalize();
}
