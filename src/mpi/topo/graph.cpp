#include "mpi/topo/graph.hpp"

#include <algorithm>
#include <numeric>

#include "mpi/coll/collectives.hpp"
#include "mpi/comm/new_comm.hpp"
#include "mpi/core/dialect.hpp"

namespace railmpi::mpi {
namespace {

// It is kept as the program gave it, which is negative in every ABI.
bool is_nobody(int node) { return node == dialect().proc_null; }

void check_nodes(const char* name, std::span<const int> nodes, int size) {
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if ((nodes[i] < 0 && !is_nobody(nodes[i])) || nodes[i] >= size) {
      fail(ErrorClass::kRank, "{}[{}] is {}, but the graph has {} nodes", name, i, nodes[i], size);
    }
  }
}

void check_adjacency(const char* name, const Adjacency<const int>& ends, const Comm& comm) {
  check_nodes(name, ends.ranks, comm.size());
  for (std::size_t i = 0; ends.weights && i < ends.weights->size(); ++i) {
    const int weight = (*ends.weights)[i];
    if (weight < 0) fail(ErrorClass::kArg, "{}[{}] has the negative weight {}", name, i, weight);
  }
}

std::span<const int> edges_of(const Graph& graph, int node) {
  if (node < 0 || node >= std::ssize(graph.index)) {
    fail(ErrorClass::kRank, "rank is {}, but the graph has {} nodes", node, graph.index.size());
  }
  const int first = node == 0 ? 0 : graph.index[node - 1];
  return std::span(graph.edges).subspan(first, graph.index[node] - first);
}

std::vector<int> listed(std::span<const int> values) { return {values.begin(), values.end()}; }

void store_what_fits(std::span<const int> values, std::span<int> room) {
  std::copy_n(values.begin(), std::min(values.size(), room.size()), room.begin());
}

Ref<Comm> with_dist_graph(Comm& comm, DistGraph weights, collective::Neighbours neighbours) {
  Ref<Comm> made = comm_create(comm, comm.local());
  made->topology = std::make_shared<Topology>(Topology{std::move(weights), std::move(neighbours)});
  return made;
}

// An edge, as one of its ends is told of it.
struct HalfEdge {
  int other_end;
  int weight;
  // One if it leaves the end that is told.
  int leaves;
};

// What this rank was told, in the order of the tellers.
std::vector<HalfEdge> deliver_edges(Comm& comm, const std::vector<std::vector<HalfEdge>>& news) {
  const datatype::Type& byte = *named_datatype(datatype::Predefined::kByte).type;
  std::vector<HalfEdge> outgoing;
  std::vector<Count> sizes_out;
  for (const std::vector<HalfEdge>& edges : news) {
    outgoing.insert(outgoing.end(), edges.begin(), edges.end());
    sizes_out.push_back(static_cast<Count>(edges.size() * sizeof(HalfEdge)));
  }
  std::vector<Count> sizes_in(news.size());
  alltoall(Blocks(sizes_out.data(), sizeof(Count), byte), {sizes_in.data(), sizeof(Count), byte},
           comm);

  const auto starts = [](const std::vector<Count>& sizes) {
    std::vector<Count> sums(sizes.size());
    std::exclusive_scan(sizes.begin(), sizes.end(), sums.begin(), Count{0});
    return sums;
  };
  const std::vector<Count> starts_out = starts(sizes_out);
  const std::vector<Count> starts_in = starts(sizes_in);
  std::vector<HalfEdge> incoming((starts_in.back() + sizes_in.back()) / sizeof(HalfEdge));
  alltoall(Blocks(outgoing.data(), sizes_out, starts_out, byte),
           {incoming.data(), sizes_in, starts_in, byte}, comm);
  return incoming;
}

}  // namespace

int graph_map(const Comm& comm, const Graph& graph) {
  comm.require_intra();
  const int nodes = static_cast<int>(graph.index.size());
  if (nodes > comm.size()) {
    fail(ErrorClass::kArg, "the graph has {} nodes, but the communicator has {} ranks", nodes,
         comm.size());
  }
  check_nodes("edges", graph.edges, nodes);
  return comm.rank() < nodes ? comm.rank() : kUndefined;
}

Ref<Comm> graph_create(Comm& comm, const Graph& graph, bool /*reorder*/) {
  graph_map(comm, graph);
  Ref<Comm> made = first_ranks_of(comm, static_cast<int>(graph.index.size()));
  if (!made) return made;
  const std::vector<int> neighbours = listed(edges_of(graph, made->rank()));
  made->topology = std::make_shared<Topology>(Topology{graph, {neighbours, neighbours}});
  return made;
}

std::pair<int, int> graphdims_get(const Comm& comm) {
  return {comm.graph().index.size(), comm.graph().edges.size()};
}

void graph_get(const Comm& comm, std::span<int> index, std::span<int> edges) {
  store_what_fits(comm.graph().index, index);
  store_what_fits(comm.graph().edges, edges);
}

int graph_neighbors_count(const Comm& comm, int rank) {
  return static_cast<int>(edges_of(comm.graph(), rank).size());
}

void graph_neighbors(const Comm& comm, int rank, std::span<int> neighbours) {
  store_what_fits(edges_of(comm.graph(), rank), neighbours);
}

Ref<Comm> dist_graph_create(Comm& comm, const EdgeList& edges, const Info* hints,
                            bool /*reorder*/) {
  comm.require_intra();
  check_nodes("sources", edges.sources, comm.size());
  check_adjacency("destinations", edges.ends, comm);
  std::vector<std::vector<HalfEdge>> news(comm.size());
  std::size_t edge = 0;
  for (std::size_t i = 0; i < edges.sources.size(); ++i) {
    for (const std::size_t end = edge + edges.degrees[i]; edge < end; ++edge) {
      const int weight = edges.ends.weights ? (*edges.ends.weights)[edge] : 1;
      const int from = edges.sources[i];
      const int to = edges.ends.ranks[edge];
      if (!is_nobody(from)) news[from].push_back({to, weight, 1});
      if (!is_nobody(to)) news[to].push_back({from, weight, 0});
    }
  }

  DistGraph graph{edges.ends.weights.has_value(), {}, {}};
  collective::Neighbours neighbours;
  for (const auto [other_end, weight, leaves] : deliver_edges(comm, news)) {
    (leaves != 0 ? neighbours.destinations : neighbours.sources).push_back(other_end);
    if (!graph.weighted) continue;
    (leaves != 0 ? graph.destination_weights : graph.source_weights).push_back(weight);
  }
  return hinted(with_dist_graph(comm, std::move(graph), std::move(neighbours)), hints);
}

Ref<Comm> dist_graph_create_adjacent(Comm& comm, const Adjacency<const int>& sources,
                                     const Adjacency<const int>& destinations, const Info* hints,
                                     bool /*reorder*/) {
  comm.require_intra();
  check_adjacency("sources", sources, comm);
  check_adjacency("destinations", destinations, comm);
  DistGraph graph{sources.weights && destinations.weights, {}, {}};
  if (graph.weighted) {
    graph.source_weights = listed(*sources.weights);
    graph.destination_weights = listed(*destinations.weights);
  }
  collective::Neighbours neighbours{listed(sources.ranks), listed(destinations.ranks)};
  return hinted(with_dist_graph(comm, std::move(graph), std::move(neighbours)), hints);
}

std::tuple<int, int, bool> dist_graph_neighbors_count(const Comm& comm) {
  return {comm.indegree(), comm.outdegree(), comm.dist_graph().weighted};
}

void dist_graph_neighbors(const Comm& comm, const Adjacency<int>& sources,
                          const Adjacency<int>& destinations) {
  const DistGraph& graph = comm.dist_graph();
  store_what_fits(comm.neighbours().sources, sources.ranks);
  store_what_fits(comm.neighbours().destinations, destinations.ranks);
  if (sources.weights) store_what_fits(graph.source_weights, *sources.weights);
  if (destinations.weights) store_what_fits(graph.destination_weights, *destinations.weights);
}

}  // namespace railmpi::mpi
