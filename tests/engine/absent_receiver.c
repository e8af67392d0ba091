/* Rank 0 cancels requests and waits for them, while rank 1 makes no MPI call until it has created a
 * file. Usage: absent_receiver FILE */
#include <unistd.h>

#include "../mpi/check.h"

enum { kLong = 300000, kMany = 200 };
enum { kNever, kReply, kKept, kKeptInPlace };

static char out[kLong], in[kLong];

static int cancelled(MPI_Request* request) {
  MPI_Status status;
  int flag = -1;
  MPI_Cancel(request);
  MPI_Wait(request, &status);
  MPI_Test_cancelled(&status, &flag);
  return flag;
}

static void cancel_what_nobody_matches(MPI_Comm world) {
  MPI_Request all[kMany + 4];
  MPI_Status statuses[LENGTH(all)];
  for (int i = 0; i < kMany; ++i) MPI_Issend(out, 1, MPI_BYTE, 1, kNever, world, &all[i]);
  MPI_Send_init(out, kLong, MPI_BYTE, 1, kNever, world, &all[kMany]);
  MPI_Start(&all[kMany]);
  MPI_Isendrecv(out, kLong, MPI_BYTE, 1, kNever, in, 1, MPI_BYTE, 1, kNever, world,
                &all[kMany + 1]);
  MPI_Isendrecv(out, kLong, MPI_BYTE, 1, kNever, NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, world,
                &all[kMany + 2]);
  MPI_Isendrecv_replace(in + 1, kLong - 1, MPI_BYTE, 1, kNever, 1, kNever, world, &all[kMany + 3]);
  for (int i = 0; i < LENGTH(all); ++i) MPI_Cancel(&all[i]);
  MPI_Waitall(LENGTH(all), all, statuses);
  for (int i = 0, flag; i < LENGTH(all); ++i) {
    MPI_Test_cancelled(&statuses[i], &flag);
    CHECK(flag);
  }
  MPI_Request_free(&all[kMany]);
}

/* Meanwhile the service thread has taken the send over. */
static void cancel_after_computing(MPI_Comm world) {
  MPI_Request request;
  MPI_Isend(out, kLong, MPI_BYTE, 1, kNever, world, &request);
  usleep(30000);
  CHECK(cancelled(&request));
}

/* These have their replies, so they must complete, and their sends must keep their places. */
static void cancel_too_late(MPI_Comm world) {
  MPI_Request request;
  fill_pattern(out, kLong, kKept);
  MPI_Isendrecv(out, kLong, MPI_BYTE, 1, kKept, in, 1, MPI_BYTE, 1, kReply, world, &request);
  MPI_Send(NULL, 0, MPI_BYTE, 1, kKept, world);
  CHECK(!cancelled(&request) && in[0] == 7);
  fill_pattern(out, kLong, kKeptInPlace);
  MPI_Isendrecv_replace(out, kLong, MPI_BYTE, 1, kKeptInPlace, 1, kReply, world, &request);
  CHECK(!cancelled(&request) && out[0] == 7);
  memset(out, 0, kLong);
}

int main(int argc, char** argv) {
  MPI_Comm world = MPI_COMM_WORLD;
  CHECK(argc == 2);
  start_test();
  if (world_rank == 1) {
    for (int i = 0; i < 2; ++i) MPI_Send((char[]){7}, 1, MPI_BYTE, 0, kReply, world);
    MPI_Ssend(NULL, 0, MPI_BYTE, 0, kNever, world);
    while (access(argv[1], F_OK) != 0) usleep(1000);
    MPI_Recv(in, kLong, MPI_BYTE, 0, MPI_ANY_TAG, world, MPI_STATUS_IGNORE);
    CHECK(has_pattern(in, kLong, kKept));
    MPI_Recv(NULL, 0, MPI_BYTE, 0, MPI_ANY_TAG, world, MPI_STATUS_IGNORE);
    MPI_Recv(in, kLong, MPI_BYTE, 0, MPI_ANY_TAG, world, MPI_STATUS_IGNORE);
    CHECK(has_pattern(in, kLong, kKeptInPlace));
  } else {
    MPI_Recv(NULL, 0, MPI_BYTE, 1, kNever, world, MPI_STATUS_IGNORE);
    cancel_what_nobody_matches(world);
    cancel_after_computing(world);
    cancel_too_late(world);
    FILE* file = fopen(argv[1], "w");
    CHECK(file != NULL && fclose(file) == 0);
  }
  return finish_test();
}
