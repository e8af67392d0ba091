// Graph and distributed graph topologies. Ranks are never reordered.
#pragma once

#include <optional>
#include <span>
#include <tuple>

#include "mpi/comm/comm.hpp"

namespace railmpi::mpi {

// The other ends of some edges. Absent weights are MPI_UNWEIGHTED.
template <typename Int>
struct Adjacency {
  std::span<Int> ranks;
  std::optional<std::span<Int>> weights;
};

// Each source has as many edges in `ends` as its degree.
struct EdgeList {
  std::span<const int> sources;
  std::span<const int> degrees;
  Adjacency<const int> ends;
};

Ref<Comm> graph_create(Comm&, const Graph&, bool reorder);
int graph_map(const Comm&, const Graph&);
// The numbers of nodes and of edges.
std::pair<int, int> graphdims_get(const Comm&);
int graph_neighbors_count(const Comm&, int rank);

Ref<Comm> dist_graph_create(Comm&, const EdgeList&, const Info* hints, bool reorder);
Ref<Comm> dist_graph_create_adjacent(Comm&, const Adjacency<const int>& sources,
                                     const Adjacency<const int>& destinations, const Info* hints,
                                     bool reorder);
// The indegree, the outdegree, and whether there are weights.
std::tuple<int, int, bool> dist_graph_neighbors_count(const Comm&);

// These three store as much as fits.
void graph_get(const Comm&, std::span<int> index, std::span<int> edges);
void graph_neighbors(const Comm&, int rank, std::span<int> neighbours);
void dist_graph_neighbors(const Comm&, const Adjacency<int>& sources,
                          const Adjacency<int>& destinations);

}  // namespace railmpi::mpi
