/* Receivers give a larger count than is sent, as for a string. The rest of their room is kept.
 * ranks: 4 2 7 */
#include "../collective.h"

enum { kShort = 9, kMiddle = 12000, kLong = 70000, kLonger = 300000, kKept = 7777777 };
typedef enum { kBlocking, kNonblocking, kPersistent } Form;

static void broadcast_once(Form form, Array array, int count, int root, MPI_Comm comm,
                           MPI_Request* request) {
  if (form == kBlocking) {
    MPI_Bcast(array.memory, count, array.type, root, comm);
    return;
  }
  if (form == kNonblocking) MPI_Ibcast(array.memory, count, array.type, root, comm, request);
  if (form == kPersistent && *request == MPI_REQUEST_NULL) {
    MPI_Bcast_init(array.memory, count, array.type, root, comm, MPI_INFO_NULL, request);
  }
  if (form == kPersistent) MPI_Start(request);
  MPI_Wait(request, MPI_STATUS_IGNORE);
}

/* With `is_mixed`, every third rank knows the count. */
static void test_broadcast(Side side, int sent, int room, int is_mixed, int turn) {
  const Form form = (Form)(turn % 3);
  const int root = turn % world_size;
  const int count =
      world_rank == root || (is_mixed && world_rank % 3 == turn / 3 % 3) ? sent : room;
  Array array = make_array(room, 1 + (turn / 2 + world_rank) % 2);
  MPI_Request request = MPI_REQUEST_NULL;
  for (int run = 0; run < (form == kPersistent ? 2 : 1); ++run) {
    for (int i = 0; i < room; ++i) {
      array.memory[i * array.stride] = world_rank == root ? i + run : kKept + world_rank;
    }
    broadcast_once(form, array, count, root_argument(&side, root), side.comm, &request);
    int wrong = 0;
    for (int i = 0; i < room && world_rank != root && faces(&side, root); ++i) {
      wrong +=
          array.memory[i * array.stride] != (unsigned)(i < sent ? i + run : kKept + world_rank);
    }
    CHECK_EQUAL(wrong, 0);
  }
  if (form == kPersistent) MPI_Request_free(&request);
  free_array(&array);
}

static void test_gather(int sent, int room) {
  Array own = make_array(sent, 1), all = make_array(room * world_size, 2);
  for (int i = 0; i < sent; ++i) own.memory[i] = world_rank + i + 1;
  MPI_Gather(own.memory, sent, own.type, all.memory, room, all.type, 1, MPI_COMM_WORLD);
  int wrong = 0;
  for (int i = 0; i < room * world_size && world_rank == 1; ++i) {
    wrong += all.memory[2 * i] != (unsigned)(i % room < sent ? i / room + i % room + 1 : 0);
  }
  CHECK_EQUAL(wrong, 0);
  free_array(&own);
  free_array(&all);
}

int main(void) {
  static const int kCounts[][2] = {{0, kShort},      {1, kShort},     {kShort, kMiddle},
                                   {0, kLong},       {kShort, kLong}, {kMiddle, kMiddle + 1},
                                   {kMiddle, kLong}, {kLong, kLonger}};
  start_test();
  Side between = split_world(1);
  int turn = 0;
  for (size_t pair = 0; pair < sizeof kCounts / sizeof *kCounts; ++pair) {
    const int sent = kCounts[pair][0], room = kCounts[pair][1];
    for (int i = 0; i < 6; ++i) test_broadcast(whole_world(), sent, room, i / 3, turn++);
    test_broadcast(between, sent, room, 0, turn++ * world_size);
  }
  test_gather(1, kShort);
  test_gather(kShort, kMiddle);
  MPI_Comm_free(&between.comm);
  return finish_test();
}
