// Cartesian topologies. Ranks are never reordered.
#pragma once

#include <span>
#include <tuple>
#include <vector>

#include "datatype/numbers.hpp"
#include "mpi/core/object.hpp"

namespace railmpi::mpi {

class Comm;

void dims_create(int nodes, std::span<int> dims);
Ref<Comm> cart_create(Comm&, datatype::Numbers dims, datatype::Numbers periods, bool reorder);
int cart_map(const Comm&, datatype::Numbers dims, datatype::Numbers periods);
Ref<Comm> cart_sub(Comm&, datatype::Numbers remain);
int cartdim_get(const Comm&);
// The sizes, the periods and this rank's coordinates.
std::tuple<std::vector<int>, std::vector<int>, std::vector<int>> cart_get(const Comm&);
int cart_rank(const Comm&, datatype::Numbers coordinates);
std::vector<int> cart_coords(const Comm&, int rank);
// The source and the destination.
std::pair<int, int> cart_shift(const Comm&, int direction, int distance);

}  // namespace railmpi::mpi
