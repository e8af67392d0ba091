// Which rank runs where, worked out by rank 0 from what each says of itself.
//
// Launchers have their own maps, but PMI-1's may be missing, and neither kind knows of containers.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/bytes.hpp"

namespace railmpi::bootstrap {

struct Whereabouts {
  std::string host_name;
  // Ranks can share memory only if these are equal too.
  std::uint64_t machine = 0;
  std::vector<int> cpus;  // ascending

  static Whereabouts of_this_process();

  Bytes pack() const;
  static Whereabouts unpack(ByteView packed);
};

struct Census {
  struct Host {
    std::string name;
    int leader = 0;
    // How many its ranks may run on between them.
    int cpus = 0;
  };

  std::vector<Host> hosts;
  std::vector<int> host_of_rank;

  // Every rank fetches this, so it grows with the hosts and not with the ranks, whether they are
  // dealt in blocks or in turns.
  Bytes pack() const;
  static Census unpack(ByteView packed, int ranks);
};

class CensusTaker {
 public:
  // In the order of the ranks.
  void add(const Whereabouts& rank);
  const Census& census() const { return census_; }

 private:
  struct Seen {
    int host = 0;
    std::set<int> cpus{};
  };

  Census census_;
  std::map<std::pair<std::string, std::uint64_t>, Seen> seen_;
};

}  // namespace railmpi::bootstrap
