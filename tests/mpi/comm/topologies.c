/* Graphs, distributed graphs and neighbourhood collectives. ranks: 4 1 2 3 */
#include "../check.h"

enum { kMostEdges = 6, kUntouched = -1 };

static int before(void) { return (world_rank + world_size - 1) % world_size; }
static int after(void) { return (world_rank + 1) % world_size; }

static int in[kMostEdges], out[kMostEdges];

/* The block at `place` should hold what sources[place] sent from the place sent_from[place]. */
static void check_and_clear(int degree, const int* sources, const int* sent_from) {
  for (int place = 0; place < kMostEdges; ++place) {
    const int silent = place >= degree || sources[place] == MPI_PROC_NULL;
    CHECK_EQUAL(out[place], silent ? kUntouched : 10 * sources[place] + sent_from[place]);
    out[place] = kUntouched;
  }
}

#define CHECK_FORMS(name, sent_from, ...)                             \
  do {                                                                \
    MPI_Request request;                                              \
    MPI_Neighbor_##name(__VA_ARGS__);                                 \
    check_and_clear(degree, sources, sent_from);                      \
    MPI_Ineighbor_##name(__VA_ARGS__, &request);                      \
    MPI_Wait(&request, MPI_STATUS_IGNORE);                            \
    check_and_clear(degree, sources, sent_from);                      \
    MPI_Neighbor_##name##_init(__VA_ARGS__, MPI_INFO_NULL, &request); \
    MPI_Start(&request);                                              \
    MPI_Wait(&request, MPI_STATUS_IGNORE);                            \
    MPI_Request_free(&request);                                       \
    check_and_clear(degree, sources, sent_from);                      \
  } while (0)

static void check_collectives(MPI_Comm comm, int degree, const int* sources, const int* sent_from) {
  const int first[kMostEdges] = {0};
  int ones[kMostEdges], places[kMostEdges];
  MPI_Aint offsets[kMostEdges];
  MPI_Datatype types[kMostEdges];
  for (int i = 0; i < kMostEdges; ++i) {
    in[i] = 10 * world_rank + i;
    out[i] = kUntouched;
    ones[i] = 1;
    places[i] = i;
    offsets[i] = i * (MPI_Aint)sizeof(int);
    types[i] = MPI_INT;
  }
  CHECK_FORMS(allgather, first, in, 1, MPI_INT, out, 1, MPI_INT, comm);
  CHECK_FORMS(allgatherv, first, in, 1, MPI_INT, out, ones, places, MPI_INT, comm);
  CHECK_FORMS(alltoall, sent_from, in, 1, MPI_INT, out, 1, MPI_INT, comm);
  CHECK_FORMS(alltoallv, sent_from, in, ones, places, MPI_INT, out, ones, places, MPI_INT, comm);
  CHECK_FORMS(alltoallw, sent_from, in, ones, offsets, types, out, ones, offsets, types, comm);
}

static int kind_of(MPI_Comm comm) {
  int kind = 0;
  MPI_Topo_test(comm, &kind);
  return kind;
}

/* What is sent downwards comes from above, even if both neighbours are the same rank. */
static void check_grid(void) {
  const int dims[] = {world_size, 1, 1}, periods[] = {1, 1, 0};
  const int sources[] = {before(), after(), world_rank, world_rank, MPI_PROC_NULL, MPI_PROC_NULL};
  MPI_Comm grid;
  MPI_Cart_create(MPI_COMM_WORLD, 3, dims, periods, 0, &grid);
  check_collectives(grid, 6, sources, (int[]){1, 0, 3, 2, 5, 4});
  MPI_Comm_free(&grid);
}

static void check_graph(void) {
  int index[8], edges[16], got_index[8], got_edges[16], nodes = 0, count = 0, pair[] = {-1, -1};
  for (int rank = 0; rank < world_size; ++rank) {
    index[rank] = 2 * rank + 2;
    edges[2 * rank] = (rank + world_size - 1) % world_size;
    edges[2 * rank + 1] = (rank + 1) % world_size;
  }
  MPI_Comm ring, copy;
  MPI_Graph_create(MPI_COMM_WORLD, world_size, index, edges, 1, &ring);
  MPI_Comm_dup(ring, &copy);
  MPI_Comm_free(&ring);
  CHECK_EQUAL(kind_of(copy), MPI_GRAPH);
  MPI_Graphdims_get(copy, &nodes, &count);
  CHECK(nodes == world_size && count == 2 * world_size);
  MPI_Graph_get(copy, nodes, count, got_index, got_edges);
  CHECK(memcmp(got_index, index, nodes * sizeof(int)) == 0);
  CHECK(memcmp(got_edges, edges, count * sizeof(int)) == 0);
  MPI_Graph_neighbors_count(copy, 0, &count);
  CHECK_EQUAL(count, 2);
  MPI_Graph_neighbors(copy, 0, 1, pair);
  CHECK(pair[0] == world_size - 1 && pair[1] == -1);
  CHECK_CLASS(MPI_Graph_neighbors_count(copy, world_size, &count), MPI_ERR_RANK);
  CHECK_CLASS(MPI_Cartdim_get(copy, &count), MPI_ERR_TOPOLOGY);
  /* Unlike a grid's, edges between the same two ranks pair up in order. */
  const int crossed = world_size > 2;
  check_collectives(copy, 2, (int[]){before(), after()}, (int[]){crossed, !crossed});
  MPI_Comm_free(&copy);

  MPI_Graph_map(MPI_COMM_WORLD, 1, (int[]){0}, NULL, &count);
  CHECK_EQUAL(count, world_rank == 0 ? 0 : MPI_UNDEFINED);
  MPI_Graph_create(MPI_COMM_WORLD, 0, NULL, NULL, 0, &ring);
  CHECK(ring == MPI_COMM_NULL);
}

/* Each rank has one edge, to the next. Its weight is 5 more than its source. */
static void check_ring_and_free(MPI_Comm ring, int weighted) {
  int sources = 0, destinations = 0, has_weights = 0, source = -1, destination = -1;
  int weights[] = {-1, -1};
  CHECK_EQUAL(kind_of(ring), MPI_DIST_GRAPH);
  MPI_Dist_graph_neighbors_count(ring, &sources, &destinations, &has_weights);
  CHECK(sources == 1 && destinations == 1 && has_weights == weighted);
  MPI_Dist_graph_neighbors(ring, 1, &source, &weights[0], 1, &destination, &weights[1]);
  CHECK(source == before() && destination == after());
  CHECK_EQUAL(weights[0], weighted ? before() + 5 : -1);
  CHECK_EQUAL(weights[1], weighted ? world_rank + 5 : -1);
  check_collectives(ring, 1, &source, (int[]){0});
  MPI_Comm_free(&ring);
}

static void check_distributed_graphs(void) {
  const int source = before(), destination = after();
  MPI_Comm ring;
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &source, MPI_UNWEIGHTED, 1, &destination,
                                 MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &ring);
  check_ring_and_free(ring, 0);
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &source, (int[]){source + 5}, 1, &destination,
                                 (int[]){world_rank + 5}, MPI_INFO_NULL, 0, &ring);
  check_ring_and_free(ring, 1);

  int sources[8], degrees[8], destinations[8], weights[8];
  for (int rank = 0; rank < world_size; ++rank) {
    sources[rank] = rank;
    degrees[rank] = 1;
    destinations[rank] = (rank + 1) % world_size;
    weights[rank] = rank + 5;
  }
  const int tells = world_rank == world_size - 1;
  MPI_Dist_graph_create(MPI_COMM_WORLD, tells ? world_size : 0, sources, degrees, destinations,
                        tells ? weights : MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 1, &ring);
  check_ring_and_free(ring, 1);
}

/* More edges than a schedule's usual window, all of which wait for their receives. A rank without
 * neighbours needs no buffers. */
static void check_many_edges(void) {
  enum { kEdges = 40, kSize = 20000 };
  const int degree = world_rank == 0 ? kEdges : 0;
  const int ends[kEdges] = {0};
  const size_t size = (size_t)degree * kSize;
  char* sent = degree ? allocate(size) : NULL;
  char* received = degree ? allocate(size) : NULL;
  MPI_Comm loops;
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, degree, ends, MPI_UNWEIGHTED, degree, ends,
                                 MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &loops);
  fill_pattern(sent, size, 1);
  CHECK_CLASS(MPI_Neighbor_alltoall(sent, kSize, MPI_BYTE, received, kSize, MPI_BYTE, loops),
              MPI_SUCCESS);
  CHECK(has_pattern(received, size, 1));
  MPI_Comm_free(&loops);
  free(sent);
  free(received);
}

/* A chain whose ends name nobody, by each constructor. */
static void check_null_neighbours(void) {
  int index[4], edges[8];
  for (int rank = 0; rank < world_size; ++rank) {
    index[rank] = 2 * (rank + 1);
    edges[2 * rank] = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    edges[2 * rank + 1] = rank + 1 < world_size ? rank + 1 : MPI_PROC_NULL;
  }
  const int* ends = &edges[2 * world_rank];
  int found[2], more[2];
  MPI_Comm chain;
  MPI_Graph_create(MPI_COMM_WORLD, world_size, index, edges, 0, &chain);
  MPI_Graph_neighbors(chain, world_rank, 2, found);
  CHECK(found[0] == ends[0] && found[1] == ends[1]);
  check_collectives(chain, 2, ends, (int[]){1, 0});
  MPI_Comm_free(&chain);

  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 2, ends, MPI_UNWEIGHTED, 2, ends, MPI_UNWEIGHTED,
                                 MPI_INFO_NULL, 0, &chain);
  MPI_Dist_graph_neighbors(chain, 2, found, MPI_UNWEIGHTED, 2, more, MPI_UNWEIGHTED);
  CHECK(found[0] == ends[0] && more[1] == ends[1]);
  check_collectives(chain, 2, ends, (int[]){1, 0});
  MPI_Comm_free(&chain);

  const int from[] = {world_rank, MPI_PROC_NULL}, to[] = {ends[1], 0};
  MPI_Dist_graph_create(MPI_COMM_WORLD, world_rank == 0 ? 2 : 1, from, (int[]){1, 1}, to,
                        MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &chain);
  MPI_Dist_graph_neighbors(chain, 1, found, MPI_UNWEIGHTED, 1, more, MPI_UNWEIGHTED);
  CHECK(found[0] == ends[0] && more[0] == ends[1]);
  check_collectives(chain, 1, ends, (int[]){0});
  MPI_Comm_free(&chain);
}

static void check_errors(void) {
  MPI_Comm world = MPI_COMM_WORLD;
  const int zero = 0, one = 1, minus = -1;
  int number = 0;
  MPI_Comm made = world;
  CHECK_CLASS(MPI_Neighbor_allgather(in, 1, MPI_INT, out, 1, MPI_INT, world), MPI_ERR_TOPOLOGY);
  CHECK_CLASS(MPI_Graphdims_get(world, &number, &number), MPI_ERR_TOPOLOGY);
  CHECK_CLASS(MPI_Graph_create(world, 1, &one, &one, 0, &made), MPI_ERR_RANK);
  CHECK(made == MPI_COMM_NULL);
  CHECK_CLASS(MPI_Graph_create(world, 1, &minus, &zero, 0, &made), MPI_ERR_ARG);
  CHECK_CLASS(MPI_Graph_create(world, world_size + 1, (int[9]){0}, &zero, 0, &made), MPI_ERR_ARG);
  CHECK_CLASS(
      MPI_Dist_graph_create(world, 1, &zero, &one, &world_size, &one, MPI_INFO_NULL, 0, &made),
      MPI_ERR_RANK);
  CHECK_CLASS(MPI_Dist_graph_create(world, 1, &zero, &one, &zero, &minus, MPI_INFO_NULL, 0, &made),
              MPI_ERR_ARG);
  CHECK_CLASS(MPI_Dist_graph_create(world, 1, &zero, &minus, &zero, &one, MPI_INFO_NULL, 0, &made),
              MPI_ERR_ARG);
}

int main(void) {
  start_test();
  return_errors();
  check_grid();
  check_graph();
  check_distributed_graphs();
  check_many_edges();
  check_null_neighbours();
  check_errors();
  return finish_test();
}
