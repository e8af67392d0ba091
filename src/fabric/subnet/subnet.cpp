#include "fabric/subnet/subnet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/text.hpp"

namespace railmpi::fabric {
namespace {

struct LaneSpeed {
  std::string_view name = "unknown";
  double gbps = 0;
};

constexpr std::array kLaneCounts{1, 2, 4, 8, 12};
constexpr std::array<LaneSpeed, 9> kLaneSpeeds{{{"SDR", 2.5},
                                                {"DDR", 5},
                                                {"QDR", 10},
                                                {"FDR10", 10},
                                                {"FDR", 14},
                                                {"EDR", 25},
                                                {"HDR", 50},
                                                {"NDR", 100},
                                                {"XDR", 200}}};

template <typename T, std::size_t Size>
T at_highest_bit(const std::array<T, Size>& table, unsigned bits) {
  const auto count = static_cast<std::size_t>(std::bit_width(bits));
  return count >= 1 && count <= Size ? table[count - 1] : T{};
}

}  // namespace

int LinkRate::lanes() const { return at_highest_bit(kLaneCounts, width); }

std::string_view LinkRate::speed_name() const { return at_highest_bit(kLaneSpeeds, speed).name; }

double LinkRate::gbps() const { return lanes() * at_highest_bit(kLaneSpeeds, speed).gbps; }

std::string LinkRate::to_string() const { return fmt::format("{}x {}", lanes(), speed_name()); }

std::string_view to_string(LinkState state) {
  constexpr std::array<std::string_view, 5> kNames{"down", "training", "init", "armed", "active"};
  return kNames[static_cast<std::size_t>(state)];
}

std::string_view to_string(ManagerState state) {
  constexpr std::array<std::string_view, 5> kNames{"silent", "inactive", "discovering", "standby",
                                                   "master"};
  return kNames[static_cast<std::size_t>(state)];
}

std::uint16_t Node::lid() const {
  for (const auto& [number, port] : ports) {
    if (port.lid != 0) return port.lid;
  }
  return 0;
}

LinkState Subnet::state(const Link& link) const {
  return std::min(port(link[0]).state, port(link[1]).state);
}

const Manager* Subnet::master() const {
  const auto found = std::ranges::find(managers, ManagerState::kMaster, &Manager::state);
  return found == managers.end() ? nullptr : &*found;
}

std::string Subnet::name(const Node& node) const {
  // Switches often all bear their maker's name.
  const bool is_unique = std::ranges::count(nodes, node.description, &Node::description) == 1;
  const std::string quoted = in_quotes(node.description);
  return is_unique && !node.description.empty()
             ? quoted
             : fmt::format("{} ({})", quoted, guid_text(node.guid));
}

std::string Subnet::name(PortPlace place) const {
  const std::string node = name(nodes[place.node]);
  return place.port == 0 ? node : fmt::format("{} port {}", node, place.port);
}

std::string guid_text(std::uint64_t guid) { return fmt::format("{:#018x}", guid); }

}  // namespace railmpi::fabric
