#include "transport/verbs/device/qp_path.hpp"

#include <algorithm>
#include <bit>

namespace railmpi::transport::verbs {
namespace {

constexpr std::uint8_t kHopLimit = 64;
constexpr std::uint8_t kHighestSl = 15;

QpPathEnd end_of(const fabric::RdmaEnd& end) {
  const auto gid_index = static_cast<std::uint16_t>(end.gid_index);
  return {end.gid, end.lid, static_cast<std::uint16_t>(end.pkey_index), gid_index, gid_index};
}

}  // namespace

QpPath QpPath::of(const fabric::RdmaRail& rail, bool needs_grh) {
  return {.local = end_of(rail.ends[0]),
          .remote = end_of(rail.ends[1]),
          .gid_type = rail.ends[0].gid_type,
          .needs_grh = static_cast<std::uint8_t>(needs_grh),
          .sl = static_cast<std::uint8_t>(rail.sl),
          .traffic_class = static_cast<std::uint8_t>(rail.traffic_class),
          .mtu = static_cast<std::uint32_t>(rail.mtu),
          .flow_label = rail.flow_label};
}

QpPath QpPath::reversed() const {
  QpPath qp_path = *this;
  std::swap(qp_path.local, qp_path.remote);
  return qp_path;
}

void QpPath::verify() const {
  if (!std::has_single_bit(mtu) || mtu < kSmallestMtu || mtu > kLargestMtu) {
    fail("{} is not an MTU", mtu);
  }
  if (sl > kHighestSl) fail("{} is not a service level", sl);
}

ibv_ah_attr QpPath::address_vector(int port) const {
  ibv_ah_attr vector{};
  vector.port_num = port;
  vector.sl = sl;
  if (gid_type == fabric::GidType::kIb) vector.dlid = remote.lid;
  // Only a global path header has room for a traffic class.
  if (gid_type != fabric::GidType::kIb || needs_grh != 0 || traffic_class != 0) {
    vector.is_global = 1;
    std::copy(remote.gid.bytes.begin(), remote.gid.bytes.end(), vector.grh.dgid.raw);
    vector.grh.sgid_index = local.gid_index;
    vector.grh.flow_label = flow_label;
    vector.grh.hop_limit = kHopLimit;
    vector.grh.traffic_class = traffic_class;
  }
  return vector;
}

ibv_mtu QpPath::path_mtu() const {
  return static_cast<ibv_mtu>(IBV_MTU_256 + std::countr_zero(mtu / kSmallestMtu));
}

std::string lost_at_full_size(const QpPath& qp_path) {
  return fmt::format("small packets get through, but those of the full MTU, {} bytes, do not",
                     qp_path.mtu);
}

}  // namespace railmpi::transport::verbs
