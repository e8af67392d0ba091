/* Threads that use windows, files, partitions, types and requests at the same time. ranks: 2 3 */
#include <unistd.h>

#include "threaded.h"

enum { kRounds = 10, kLarge = 40000 };

static MPI_Win counter;

static void share_a_window(int thread) {
  const int one = 1;
  for (int round = 0, before = -1, now; round < kRounds; ++round, before = now) {
    MPI_Fetch_and_op(&one, &now, MPI_INT, 0, 0, MPI_SUM, counter);
    thread == 0 ? MPI_Win_flush_all(counter) : MPI_Win_flush(0, counter);
    CHECK(now > before);
  }
}

static void use_own_window(int thread) {
  char* memory = allocate(kLarge);
  char* out = allocate(kLarge);
  MPI_Win win;
  MPI_Win_create(memory, kLarge, 1, MPI_INFO_NULL, comms[thread], &win);
  fill_pattern(out, kLarge, thread + world_rank);
  MPI_Win_fence(0, win);
  MPI_Put(out, kLarge, MPI_BYTE, right, 0, kLarge, MPI_BYTE, win);
  MPI_Win_fence(0, win);
  MPI_Win_free(&win);
  CHECK(has_pattern(memory, kLarge, thread + left));
  free(memory);
  free(out);
}

static MPI_File file;

static void share_a_file(int thread) {
  char out[kLarge], in[kLarge];
  for (int round = 0; round < kRounds; ++round) {
    const MPI_Offset offset = (MPI_Offset)thread * kLarge;
    MPI_Request request;
    fill_pattern(out, kLarge, thread + round);
    MPI_File_iwrite_at(file, offset, out, kLarge, MPI_BYTE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, offset, in, kLarge, MPI_BYTE, MPI_STATUS_IGNORE);
    CHECK(has_pattern(in, kLarge, thread + round));
  }
}

static char sent[kThreads][kLarge], received[kThreads][kLarge];
static MPI_Request partitioned[2];

static void handle_a_partition(int thread) {
  fill_pattern(sent[thread], kLarge, thread + world_rank);
  MPI_Pready(thread, partitioned[0]);
  for (int arrived = 0; !arrived;) MPI_Parrived(partitioned[1], thread, &arrived);
  CHECK(has_pattern(received[thread], kLarge, thread + left));
}

static void make_objects(int thread) {
  for (int round = 0; round < kRounds; ++round) {
    int values[3] = {world_rank, -1, thread}, sum = round, key;
    MPI_Datatype type;
    MPI_Comm copy;
    MPI_Request requests[3];
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Ibcast(values, 1, type, round % world_size, comms[thread], &requests[0]);
    MPI_Type_free(&type);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comms[thread], &requests[1]);
    MPI_Comm_idup(comms[thread], &copy, &requests[2]);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    CHECK(values[0] == round % world_size && values[1] == -1 && sum == round * world_size);
    MPI_Comm_delete_attr(MPI_COMM_WORLD, key);
    MPI_Comm_free_keyval(&key);
    MPI_Comm_free(&copy);
  }
}

int main(void) {
  start_thread_test();

  int total = 0;
  MPI_Win_create(&total, sizeof total, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &counter);
  MPI_Win_lock_all(0, counter);
  in_threads(share_a_window);
  MPI_Win_unlock_all(counter);
  MPI_Win_free(&counter);
  CHECK_EQUAL(total, world_rank == 0 ? world_size * kThreads * kRounds : 0);
  in_threads(use_own_window);

  char path[] = "/tmp/railmpi-test-XXXXXX";
  CHECK_EQUAL(close(mkstemp(path)), 0);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                &file);
  in_threads(share_a_file);
  MPI_File_close(&file);

  MPI_Psend_init(sent, kThreads, kLarge, MPI_BYTE, right, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                 &partitioned[0]);
  MPI_Precv_init(received, kThreads, kLarge, MPI_BYTE, left, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                 &partitioned[1]);
  MPI_Startall(2, partitioned);
  in_threads(handle_a_partition);
  MPI_Waitall(2, partitioned, MPI_STATUSES_IGNORE);
  for (int i = 0; i < 2; ++i) MPI_Request_free(&partitioned[i]);

  in_threads(make_objects);
  return finish_test();
}
