#include "abi/chapters/collectives.hpp"

namespace railmpi::abi {

mpi::Graph graph(const char* name, const int* edges, std::span<const int> index) {
  int end = 0;
  for (std::size_t node = 0; node < index.size(); ++node) {
    if (index[node] < end) {
      fail(ErrorClass::kArg, "indx[{}] is {}, which is less than {}", node, index[node], end);
    }
    end = index[node];
  }
  const std::span<const int> all = array(edges, end, name);
  return {{index.begin(), index.end()}, {all.begin(), all.end()}};
}

mpi::Adjacency<const int> adjacency(const char* name, const int* ranks, MPI_Count size,
                                    const int* weights) {
  if (weights == MPI_UNWEIGHTED) return {array(ranks, size, name), std::nullopt};
  if (size != 0 && (weights == MPI_WEIGHTS_EMPTY || weights == nullptr)) {
    fail(ErrorClass::kArg, "there are {} {}, but no weights for them", size, name);
  }
  return {array(ranks, size, name), array(weights, size, name)};
}

mpi::Adjacency<int> adjacency(const char* name, int* ranks, int size, int* weights) {
  if (weights == MPI_UNWEIGHTED || weights == MPI_WEIGHTS_EMPTY || weights == nullptr) {
    return {array(ranks, size, name), std::nullopt};
  }
  return {array(ranks, size, name), array(weights, size, name)};
}

mpi::EdgeList edge_list(const char* name, const int* destinations, std::span<const int> sources,
                        std::span<const int> degrees, const int* weights) {
  MPI_Count edges = 0;
  for (const int each : degrees) edges += degree("a degree", each);
  return {sources, degrees, adjacency(name, destinations, edges, weights)};
}

}  // namespace railmpi::abi
