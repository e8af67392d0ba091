/* Rank 0 raises many flags in rank 1's window by one put. Rank 1 takes each down as soon as it sees
 * it, and breaks its TCP connections when the first have come. */
#include <netinet/in.h>
#include <sys/socket.h>

#include "../../check.h"

enum { kFlags = 16 << 20, kDescriptors = 256 };

static int break_connections(void) {
  int broken = 0;
  for (int fd = 0; fd < kDescriptors; ++fd) {
    int protocol;
    struct sockaddr_storage peer;
    socklen_t size = sizeof protocol, peer_size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0 && protocol == IPPROTO_TCP &&
        getpeername(fd, (struct sockaddr*)&peer, &peer_size) == 0) {
      broken += shutdown(fd, SHUT_RDWR) == 0;
    }
  }
  return broken;
}

static void take_flags_down(volatile char* flags, MPI_Win window) {
  int taken = 0;
  int taken_at_break = 0;
  MPI_Request word;
  MPI_Ibarrier(MPI_COMM_WORLD, &word);
  for (int told = 0; !told;) {
    MPI_Test(&word, &told, MPI_STATUS_IGNORE);
    MPI_Win_sync(window);
    while (taken < kFlags && flags[taken] != 0) flags[taken++] = 0;
    if (taken_at_break != 0 || taken == 0) continue;
    taken_at_break = taken;
    CHECK(break_connections() != 0);
  }
  CHECK_EQUAL(taken, kFlags);
  for (int i = 0; i < kFlags; ++i) CHECK_EQUAL(flags[i], 0);
  if (taken_at_break == kFlags) puts("too late");
}

int main(void) {
  start_test();
  static char flags[kFlags];
  MPI_Win window;
  MPI_Win_create(flags, sizeof flags, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_lock_all(0, window);
  if (world_rank == 1) {
    take_flags_down(flags, window);
  } else {
    memset(flags, 1, sizeof flags);
    MPI_Put(flags, kFlags, MPI_CHAR, 1, 0, kFlags, MPI_CHAR, window);
    MPI_Win_flush(1, window);
    MPI_Request word;
    MPI_Ibarrier(MPI_COMM_WORLD, &word);
    MPI_Wait(&word, MPI_STATUS_IGNORE);
  }
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  return finish_test();
}
