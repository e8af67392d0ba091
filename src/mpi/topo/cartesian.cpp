#include "mpi/topo/cartesian.hpp"

#include "mpi/comm/new_comm.hpp"
#include "mpi/p2p/status.hpp"

namespace railmpi::mpi {
namespace {

using datatype::Count;

std::optional<int> place_on(const Cartesian::Axis& axis, Count coordinate) {
  if (!axis.periodic && (coordinate < 0 || coordinate >= axis.size)) return std::nullopt;
  return static_cast<int>((coordinate % axis.size + axis.size) % axis.size);
}

// The rank `distance` places from `rank` along an axis whose neighbours are `stride` ranks apart.
int shifted(int rank, const Cartesian::Axis& axis, int stride, Count distance) {
  const int here = rank / stride % axis.size;
  const std::optional<int> place = place_on(axis, here + distance);
  return place ? rank + (*place - here) * stride : kProcNull;
}

void lay_out(Comm& comm, Cartesian grid) {
  collective::Neighbours neighbours{{}, {}, true};
  int stride = comm.size();
  for (const Cartesian::Axis& axis : grid.axes) {
    stride /= axis.size;
    for (const int step : {-1, 1}) {
      neighbours.sources.push_back(shifted(comm.rank(), axis, stride, step));
    }
  }
  neighbours.destinations = neighbours.sources;
  comm.topology = std::make_shared<Topology>(Topology{std::move(grid), std::move(neighbours)});
}

}  // namespace

int cart_map(const Comm& comm, Numbers dims, Numbers /*periods*/) {
  comm.require_intra();
  Count points = 1;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] <= 0) fail(ErrorClass::kDims, "dims[{}] is {}, which is not positive", i, dims[i]);
    points *= dims[i];
    if (points > comm.size()) {
      fail(ErrorClass::kDims, "the grid has at least {} points, but the communicator has {} ranks",
           points, comm.size());
    }
  }
  return comm.rank() < points ? comm.rank() : kUndefined;
}

Ref<Comm> cart_create(Comm& comm, Numbers dims, Numbers periods, bool /*reorder*/) {
  cart_map(comm, dims, periods);
  Cartesian grid;
  int points = 1;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    grid.axes.push_back({static_cast<int>(dims[i]), periods[i] != 0});
    points *= grid.axes.back().size;
  }
  Ref<Comm> made = first_ranks_of(comm, points);
  if (made) lay_out(*made, std::move(grid));
  return made;
}

Ref<Comm> cart_sub(Comm& comm, Numbers remain) {
  const std::vector<int> coordinates = cart_coords(comm, comm.rank());
  Cartesian kept;
  int color = 0;
  for (std::size_t i = 0; i < coordinates.size(); ++i) {
    const Cartesian::Axis axis = comm.grid().axes[i];
    if (remain[i] != 0) {
      kept.axes.push_back(axis);
    } else {
      color = color * axis.size + coordinates[i];
    }
  }
  Ref<Comm> made = comm_split(comm, color, comm.rank());
  lay_out(*made, std::move(kept));
  return made;
}

int cartdim_get(const Comm& comm) { return comm.dimensions(); }

std::tuple<std::vector<int>, std::vector<int>, std::vector<int>> cart_get(const Comm& comm) {
  std::vector<int> sizes;
  std::vector<int> periods;
  for (const Cartesian::Axis& axis : comm.grid().axes) {
    sizes.push_back(axis.size);
    periods.push_back(axis.periodic ? 1 : 0);
  }
  return {sizes, periods, cart_coords(comm, comm.rank())};
}

int cart_rank(const Comm& comm, Numbers coordinates) {
  int rank = 0;
  for (std::size_t i = 0; i < coordinates.size(); ++i) {
    const Cartesian::Axis axis = comm.grid().axes[i];
    const std::optional<int> place = place_on(axis, coordinates[i]);
    if (!place) {
      fail(ErrorClass::kArg,
           "coords[{}] is {}, but that dimension has {} points and is not periodic", i,
           coordinates[i], axis.size);
    }
    rank = rank * axis.size + *place;
  }
  return rank;
}

std::vector<int> cart_coords(const Comm& comm, int rank) {
  const std::vector<Cartesian::Axis>& axes = comm.grid().axes;
  if (rank < 0 || rank >= comm.size()) {
    fail(ErrorClass::kRank, "rank is {}, but the communicator has {} ranks", rank, comm.size());
  }
  std::vector<int> coordinates(axes.size());
  for (std::size_t i = axes.size(); i-- > 0;) {
    coordinates[i] = rank % axes[i].size;
    rank /= axes[i].size;
  }
  return coordinates;
}

std::pair<int, int> cart_shift(const Comm& comm, int direction, int distance) {
  if (direction < 0 || direction >= comm.dimensions()) {
    fail(ErrorClass::kDims, "direction is {}, but the grid has {} dimensions", direction,
         comm.dimensions());
  }
  const std::vector<Cartesian::Axis>& axes = comm.grid().axes;
  int stride = comm.size();
  for (int i = 0; i <= direction; ++i) stride /= axes[i].size;
  return {shifted(comm.rank(), axes[direction], stride, -Count{distance}),
          shifted(comm.rank(), axes[direction], stride, distance)};
}

}  // namespace railmpi::mpi
