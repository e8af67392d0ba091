// An InfiniBand subnet, as its nodes describe themselves.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace railmpi::fabric {

// One bit for each width, and one for each speed. A higher bit is a better one.
struct LinkRate {
  unsigned width = 0;
  unsigned speed = 0;

  int lanes() const;
  std::string_view speed_name() const;
  double gbps() const;
  // "4x EDR"
  std::string to_string() const;

  auto operator<=>(const LinkRate&) const = default;
};

struct ErrorCounter {
  // As perfquery has it.
  std::string_view name;
  // A rebooted host or a busy switch raises it too, so a few mean nothing.
  bool rises_in_health = false;
  // From this count on, the link needs a look.
  unsigned limit = 0;
};

inline constexpr std::array<ErrorCounter, 7> kErrorCounters{{
    {"SymbolErrorCounter", false, 10},
    {"LinkErrorRecoveryCounter", false, 10},
    {"PortRcvErrors", false, 10},
    {"LocalLinkIntegrityErrors", false, 10},
    {"ExcessiveBufferOverrunErrors", false, 10},
    {"LinkDownedCounter", true, 100},
    {"PortXmitDiscards", true, 1000},
}};
using ErrorCounts = std::array<unsigned, kErrorCounters.size()>;

// In the order in which a link comes up.
enum class LinkState { kDown, kTraining, kInit, kArmed, kActive };
std::string_view to_string(LinkState state);

struct NodePort {
  std::uint64_t guid = 0;
  // A switch's ports have those of its port 0. The port answers to 2^lmc LIDs.
  std::uint16_t lid = 0;
  int lmc = 0;
  LinkState state = LinkState::kDown;
  LinkRate active;
  // These two have any number of bits.
  LinkRate supported;
  LinkRate enabled;
  bool runs_manager = false;
  std::optional<ErrorCounts> errors;
};

enum class NodeKind { kHost, kSwitch, kRouter };

struct Node {
  // Of its first port that has one.
  std::uint16_t lid() const;

  NodeKind kind = NodeKind::kHost;
  std::uint64_t guid = 0;
  // Whoever controls the node wrote this.
  std::string description;
  int port_count = 0;
  // Those that answered. A host shows only those that lead into this subnet.
  std::map<int, NodePort> ports;
  bool left_questions_unanswered = false;
};

struct PortPlace {
  std::size_t node = 0;
  int port = 0;

  auto operator<=>(const PortPlace&) const = default;
};

using Link = std::array<PortPlace, 2>;

enum class ManagerState { kSilent, kInactive, kDiscovering, kStandby, kMaster };
std::string_view to_string(ManagerState state);

struct Manager {
  PortPlace place;
  ManagerState state = ManagerState::kSilent;
  int priority = 0;
};

struct Subnet {
  const NodePort& port(PortPlace place) const { return nodes[place.node].ports.at(place.port); }
  // That of the end that is further behind.
  LinkState state(const Link& link) const;
  LinkRate rate(const Link& link) const { return port(link[0]).active; }
  // Null if there is none.
  const Manager* master() const;
  // "'leaf3' port 7", safe for a terminal.
  std::string name(PortPlace place) const;
  std::string name(const Node& node) const;

  std::vector<Node> nodes;
  // A switch's end comes first.
  std::vector<Link> links;
  // Ports whose link is up, though nothing answers at its other end.
  std::vector<PortPlace> dead_ends;
  std::vector<Manager> managers;
  // Where the scan began.
  PortPlace origin;
};

std::string guid_text(std::uint64_t guid);

}  // namespace railmpi::fabric
