#include "transport/verbs/route.hpp"

#include <algorithm>
#include <bit>

namespace railmpi::transport::verbs {
namespace {

constexpr std::uint8_t kHopLimit = 64;
constexpr std::uint8_t kHighestSl = 15;

RouteEnd end_of(const fabric::RdmaEnd& end) {
  return {end.gid, end.lid, static_cast<std::uint16_t>(end.pkey_index),
          static_cast<std::uint16_t>(end.gid_index)};
}

}  // namespace

Route Route::of(const fabric::RdmaRail& rail, bool needs_grh) {
  return {.local = end_of(rail.ends[0]),
          .remote = end_of(rail.ends[1]),
          .gid_type = rail.ends[0].gid_type,
          .needs_grh = static_cast<std::uint8_t>(needs_grh),
          .sl = static_cast<std::uint8_t>(rail.sl),
          .traffic_class = static_cast<std::uint8_t>(rail.traffic_class),
          .mtu = static_cast<std::uint32_t>(rail.mtu)};
}

Route Route::reversed() const {
  Route route = *this;
  std::swap(route.local, route.remote);
  return route;
}

void Route::verify(const fabric::Port& port) const {
  const auto is_ours = [&](const fabric::Gid& gid) {
    return gid.index == local.gid_index && gid.address == local.gid && gid.type == gid_type;
  };
  if (std::none_of(port.gids.begin(), port.gids.end(), is_ours)) {
    fail("GID {} of the port is not the one planned", local.gid_index);
  }
  if (!std::has_single_bit(mtu) || mtu < kSmallestMtu || mtu > kLargestMtu) {
    fail("{} is not an MTU", mtu);
  }
  if (sl > kHighestSl) fail("{} is not a service level", sl);
}

ibv_ah_attr Route::address_vector(int port) const {
  ibv_ah_attr vector{};
  vector.port_num = port;
  vector.sl = sl;
  if (gid_type == fabric::GidType::kIb) vector.dlid = remote.lid;
  if (gid_type != fabric::GidType::kIb || needs_grh != 0) {
    vector.is_global = 1;
    std::copy(remote.gid.bytes.begin(), remote.gid.bytes.end(), vector.grh.dgid.raw);
    vector.grh.sgid_index = local.gid_index;
    vector.grh.hop_limit = kHopLimit;
    vector.grh.traffic_class = traffic_class;
  }
  return vector;
}

ibv_mtu Route::path_mtu() const {
  return static_cast<ibv_mtu>(IBV_MTU_256 + std::countr_zero(mtu / kSmallestMtu));
}

std::string Route::kind() const {
  if (gid_type == fabric::GidType::kIb) return "InfiniBand";
  return gid_type == fabric::GidType::kRoceV1 ? "RoCE v1" : "RoCE v2";
}

}  // namespace railmpi::transport::verbs
