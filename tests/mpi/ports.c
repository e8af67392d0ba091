/* Ports, service names and MPI_Comm_join within one job.
 * ranks: 3 2 */
#include <sys/socket.h>
#include <unistd.h>

#include "check.h"

/* The sum of the other group's world ranks. */
static int remote_sum(MPI_Comm inter) {
  int sum = -1;
  MPI_Allreduce(&world_rank, &sum, 1, MPI_INT, MPI_SUM, inter);
  return sum;
}

static void connect_by_service_name(void) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm side, inter;
  const int serves = world_rank == 0;
  MPI_Comm_split(MPI_COMM_WORLD, serves, 0, &side);
  if (serves) {
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Publish_name("ocean", MPI_INFO_NULL, port);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (serves) {
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, side, &inter);
  } else {
    const int is_root = world_rank == world_size - 1;
    if (is_root) MPI_Lookup_name("ocean", MPI_INFO_NULL, port);
    MPI_Comm_connect(is_root ? port : NULL, MPI_INFO_NULL, world_size - 2, side, &inter);
  }
  CHECK_EQUAL(remote_sum(inter), serves ? world_size * (world_size - 1) / 2 : 0);
  MPI_Comm_disconnect(&inter);
  CHECK(inter == MPI_COMM_NULL);
  if (serves) {
    CHECK_CLASS(MPI_Publish_name("ocean", MPI_INFO_NULL, port), MPI_ERR_SERVICE);
    CHECK_CLASS(MPI_Unpublish_name("ocean", MPI_INFO_NULL, "another"), MPI_ERR_SERVICE);
    CHECK_CLASS(MPI_Unpublish_name("ocean", MPI_INFO_NULL, port), MPI_SUCCESS);
    CHECK_CLASS(MPI_Lookup_name("ocean", MPI_INFO_NULL, port), MPI_ERR_NAME);
    CHECK_CLASS(MPI_Close_port(port), MPI_SUCCESS);
    CHECK_CLASS(MPI_Close_port(port), MPI_ERR_PORT);
  }
  MPI_Comm_free(&side);
}

static void serve_clients_in_turn(void) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm inter;
  if (world_rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Bcast(port, MPI_MAX_PORT_NAME, MPI_CHAR, 0, MPI_COMM_WORLD);
  if (world_rank != 0) {
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
    CHECK_EQUAL(remote_sum(inter), 0);
    MPI_Comm_disconnect(&inter);
    return;
  }
  int sum = 0;
  for (int client = 1; client < world_size; ++client) {
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
    sum += remote_sum(inter);
    MPI_Comm_disconnect(&inter);
  }
  CHECK_EQUAL(sum, world_size * (world_size - 1) / 2);
  MPI_Close_port(port);
}

static void refuse_bad_ports(void) {
  char port[MPI_MAX_PORT_NAME];
  MPI_Comm inter, world = MPI_COMM_WORLD;
  MPI_Info hurry;
  CHECK_CLASS(MPI_Comm_connect("no such port", MPI_INFO_NULL, 0, world, &inter), MPI_ERR_PORT);
  CHECK_CLASS(MPI_Comm_accept("no such port", MPI_INFO_NULL, 1, world, &inter), MPI_ERR_PORT);
  CHECK_CLASS(MPI_Comm_connect(NULL, MPI_INFO_NULL, 0, world, &inter), MPI_ERR_ARG);
  CHECK_CLASS(MPI_Comm_accept("", MPI_INFO_NULL, world_size, world, &inter), MPI_ERR_ROOT);
  CHECK_CLASS(MPI_Comm_disconnect(&world), MPI_ERR_COMM);

  MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Info_create(&hurry);
  MPI_Info_set(hurry, "timeout", "0");
  CHECK_CLASS(MPI_Comm_connect(port, hurry, 0, world, &inter), MPI_ERR_PORT);
  MPI_Info_set(hurry, "timeout", "soon");
  CHECK_CLASS(MPI_Comm_connect(port, hurry, 0, world, &inter), MPI_ERR_INFO_VALUE);
  MPI_Info_free(&hurry);
  MPI_Close_port(port);
}

static void join_a_stranger(void) {
  static const char noise[MPI_MAX_PORT_NAME] = "not a port";
  int ends[2];
  MPI_Comm inter = MPI_COMM_WORLD;
  CHECK_EQUAL(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
  CHECK_EQUAL(write(ends[1], noise, sizeof noise), sizeof noise);
  CHECK_CLASS(MPI_Comm_join(ends[0], &inter), MPI_SUCCESS);
  CHECK(inter == MPI_COMM_NULL);
  close(ends[1]);
  CHECK_CLASS(MPI_Comm_join(ends[0], &inter), MPI_ERR_OTHER);
  close(ends[0]);
  CHECK_CLASS(MPI_Comm_join(-1, &inter), MPI_ERR_ARG);
}

/* Ends only by --port-timeout. */
static int connect_unheard(void) {
  char port[MPI_MAX_PORT_NAME];
  MPI_Comm inter;
  MPI_Open_port(MPI_INFO_NULL, port);
  CHECK_CLASS(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter), MPI_ERR_PORT);
  return finish_test();
}

int main(int argc, char** argv) {
  MPI_Comm parent = MPI_COMM_WORLD;
  start_test();
  return_errors();
  if (argc > 1 && strcmp(argv[1], "unheard") == 0) return connect_unheard();
  MPI_Comm_get_parent(&parent);
  CHECK(parent == MPI_COMM_NULL);
  connect_by_service_name();
  serve_clients_in_turn();
  refuse_bad_ports();
  join_a_stranger();
  return finish_test();
}
