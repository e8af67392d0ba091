#include "launcher/hosts/displays.hpp"

#include "base/text.hpp"

namespace railmpi::launcher {

std::string display_text(const Displays& displays, const Layout& layout) {
  std::string text;
  if (displays.allocation) {
    text += "Allocation:\n";
    for (const Host& host : layout.pool) {
      text += fmt::format("  {} slots={}", host.name, host.slots);
      text +=
          host.most_slots == kMostRanks ? "\n" : fmt::format(" max_slots={}\n", host.most_slots);
    }
  }
  if (!displays.map && !displays.rank_map) return text;

  std::vector<std::vector<int>> ranks_of_host(layout.hosts.size());
  for (int rank = 0; rank < std::ssize(layout.host_of_rank); ++rank) {
    ranks_of_host[layout.host_of_rank[rank]].push_back(rank);
  }
  if (displays.map) text += "Map:\n";
  for (std::size_t host = 0; displays.map && host < layout.hosts.size(); ++host) {
    text += fmt::format("  {} has ranks {}\n", layout.hosts[host].name,
                        ranges_text(ranks_of_host[host]));
  }
  for (std::size_t host = 0; displays.rank_map && host < layout.hosts.size(); ++host) {
    std::vector<std::string> ranks;
    for (const int rank : ranks_of_host[host]) ranks.push_back(std::to_string(rank));
    text += fmt::format("({}:{})\n", layout.hosts[host].name, join(ranks, ","));
  }
  return text;
}

}  // namespace railmpi::launcher
