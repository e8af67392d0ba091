// What a communicator's ranks are to each other. A topology never changes, so duplicates share one.
#pragma once

#include <variant>
#include <vector>

#include "collective/team.hpp"

namespace railmpi::mpi {

// Ranks laid out on a grid, in row-major order.
struct Cartesian {
  struct Axis {
    int size;
    bool periodic;
  };

  std::vector<Axis> axes;
};

// Every rank knows all of it.
struct Graph {
  // Where each node's edges end.
  std::vector<int> index;
  std::vector<int> edges;
};

// A rank knows only its own edges, which are its neighbours. These are their weights.
struct DistGraph {
  bool weighted = false;
  std::vector<int> source_weights;
  std::vector<int> destination_weights;
};

// In the order of Topology::shape's alternatives.
enum class TopologyKind : std::uint8_t { kCart, kGraph, kDistGraph };

struct Topology {
  std::variant<Cartesian, Graph, DistGraph> shape;
  collective::Neighbours neighbours;
};

}  // namespace railmpi::mpi
