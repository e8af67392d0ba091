// What the entry points of api/functions/collectives.txt use.
#pragma once

#include "abi/entry.hpp"
#include "mpi/topo/cartesian.hpp"
#include "mpi/topo/graph.hpp"

namespace railmpi::abi {

// No hint changes a persistent collective.
inline mpi::Manner persistence(const char* name, MPI_Info info) {
  hints(name, info);
  return mpi::Manner::kPersistent;
}

inline int degree(const char* name, int value) {
  return not_negative(ErrorClass::kArg, name, value);
}

mpi::Graph graph(const char* name, const int* edges, std::span<const int> index);
mpi::Adjacency<const int> adjacency(const char* name, const int* ranks, MPI_Count size,
                                    const int* weights);
mpi::Adjacency<int> adjacency(const char* name, int* ranks, int size, int* weights);
mpi::EdgeList edge_list(const char* name, const int* destinations, std::span<const int> sources,
                        std::span<const int> degrees, const int* weights);

}  // namespace railmpi::abi
