/* One of several jobs that are started apart, and meet. The first argument names its part. Port
 * names pass through files in the working directory. */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../mpi/check.h"

enum { kLarge = 300 * 1000 };

static void open_port_in(const char* file, char* port) {
  if (world_rank != 0) return;
  MPI_Open_port(MPI_INFO_NULL, port);
  FILE* draft = fopen("draft", "w");
  fputs(port, draft);
  fclose(draft);
  rename("draft", file);
}

static void read_port(const char* file, char* port) {
  FILE* source = NULL;
  while ((source = fopen(file, "r")) == NULL) usleep(10000);
  CHECK(fgets(port, MPI_MAX_PORT_NAME, source) != NULL);
  fclose(source);
}

static MPI_Comm accept_at(const char* file, MPI_Comm comm) {
  char port[MPI_MAX_PORT_NAME] = "";
  int rank = 0;
  MPI_Comm inter;
  MPI_Comm_rank(comm, &rank);
  if (rank == 0) open_port_in(file, port);
  MPI_Comm_accept(port, MPI_INFO_NULL, 0, comm, &inter);
  return inter;
}

static MPI_Comm connect_at(const char* file) {
  char port[MPI_MAX_PORT_NAME];
  MPI_Comm inter;
  read_port(file, port);
  MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter);
  return inter;
}

static MPI_Comm merged(MPI_Comm inter, int is_high) {
  MPI_Comm all;
  MPI_Intercomm_merge(inter, is_high, &all);
  MPI_Comm_disconnect(&inter);
  return all;
}

/* Every rank exchanges a large message with every other. */
static void use_up(MPI_Comm all) {
  int rank = 0, size = 0;
  char* data = allocate(kLarge);
  MPI_Comm_rank(all, &rank);
  MPI_Comm_size(all, &size);
  for (int step = 1; step < size; ++step) {
    const int from = (rank + size - step) % size;
    fill_pattern(data, kLarge, rank);
    MPI_Sendrecv_replace(data, kLarge, MPI_CHAR, (rank + step) % size, 0, from, 0, all,
                         MPI_STATUS_IGNORE);
    CHECK(has_pattern(data, kLarge, from));
  }
  if (rank == 0) printf("%d met\n", size);
  free(data);
  MPI_Comm_disconnect(&all);
}

static MPI_Comm spawn(char* program, char* part, const char* host, MPI_Comm comm) {
  MPI_Comm children;
  MPI_Info info;
  MPI_Info_create(&info);
  if (host != NULL) MPI_Info_set(info, "host", host);
  MPI_Comm_spawn(program, (char*[]){part, NULL}, 2, info, 0, comm, &children, MPI_ERRCODES_IGNORE);
  MPI_Info_free(&info);
  return children;
}

static void wait_in_vain(MPI_Comm inter) {
  MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, inter, MPI_STATUS_IGNORE);
}

static void say_pid(void) {
  printf("%d\n", (int)getpid());
  fflush(stdout);
}

static void join(int socket) {
  MPI_Comm inter;
  MPI_Comm_join(socket, &inter);
  use_up(merged(inter, 0));
}

static void serve_by_name(void) {
  char port[MPI_MAX_PORT_NAME];
  MPI_Comm inter;
  MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Publish_name("ocean/../deep", MPI_INFO_NULL, port);
  fclose(fopen("published", "w"));
  MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter);
  use_up(merged(inter, 0));
}

static void call_by_name(void) {
  char port[MPI_MAX_PORT_NAME];
  MPI_Comm inter;
  MPI_Lookup_name("ocean/../deep", MPI_INFO_NULL, port);
  MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter);
  use_up(merged(inter, 1));
}

static void play_child(const char* part, MPI_Comm parent) {
  if (strcmp(part, "merge") == 0) use_up(merged(parent, 1));
  if (strcmp(part, "crash") == 0) raise(SIGKILL);
  if (strcmp(part, "wait") == 0) {
    say_pid();
    wait_in_vain(parent);
  }
  if (strcmp(part, "linger") == 0) {
    MPI_Comm_disconnect(&parent);
    usleep(300000);
    puts("late");
  }
}

int main(int count, char** words) {
  MPI_Comm comm;
  const char* part = words[1];
  char* detail = count > 2 ? words[2] : NULL;
  start_test();
  MPI_Comm_get_parent(&comm);
  if (comm != MPI_COMM_NULL) {
    play_child(part, comm);
  } else if (strcmp(part, "spawn") == 0) {
    comm = spawn(words[0], detail, count > 3 ? words[3] : NULL, MPI_COMM_WORLD);
    if (strcmp(detail, "merge") == 0) {
      use_up(merged(comm, 0));
    } else if (strcmp(detail, "linger") == 0) {
      MPI_Comm_disconnect(&comm);
    } else {
      wait_in_vain(comm);
    }
  } else if (strcmp(part, "universe") == 0) {
    int *size = NULL, is_set = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &size, &is_set);
    printf("%d\n", is_set ? *size : 0);
    fflush(stdout);
    CHECK_EQUAL(wait(NULL), -1);
    if (detail != NULL) {
      getchar();
      MPI_Iprobe(0, 0, MPI_COMM_WORLD, &is_set, MPI_STATUS_IGNORE);
      usleep(200000);
    }
  } else if (strcmp(part, "serve") == 0) {
    use_up(merged(accept_at("port", MPI_COMM_WORLD), 0));
  } else if (strcmp(part, "spawn-and-serve") == 0) {
    use_up(merged(spawn(words[0], "merge", NULL, MPI_COMM_WORLD), 0));
    use_up(merged(accept_at("port", MPI_COMM_WORLD), 0));
  } else if (strcmp(part, "call") == 0) {
    use_up(merged(connect_at(detail ? detail : "port"), 1));
  } else if (strcmp(part, "serve-two") == 0) {
    use_up(merged(accept_at("second", merged(accept_at("port", MPI_COMM_WORLD), 0)), 0));
  } else if (strcmp(part, "call-and-serve") == 0) {
    use_up(merged(accept_at("second", merged(connect_at("port"), 1)), 0));
  } else if (strcmp(part, "serve-and-wait") == 0) {
    wait_in_vain(accept_at("port", MPI_COMM_WORLD));
  } else if (strcmp(part, "serve-and-part") == 0) {
    comm = accept_at("port", MPI_COMM_WORLD);
    MPI_Comm_disconnect(&comm);
    use_up(merged(accept_at("second", MPI_COMM_WORLD), 0));
  } else if (strcmp(part, "call-and-die") == 0) {
    comm = connect_at("port");
    if (strcmp(detail, "parted") == 0) MPI_Comm_disconnect(&comm);
    if (strcmp(detail, "later") != 0) raise(SIGKILL);
    say_pid();
    wait_in_vain(comm);
  } else if (strcmp(part, "join") == 0) {
    join((int)strtol(detail, NULL, 10));
  } else if (strcmp(part, "publish") == 0) {
    serve_by_name();
  } else {
    call_by_name();
  }
  return finish_test();
}
