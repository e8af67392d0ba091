// The subnet administrator of the InfiniBand rails. Like OpenSM it drops, without a word, what
// exceeds its rate.
#pragma once

#include <infiniband/sa.h>

#include "base/address.hpp"
#include "sim/world/scheduler.hpp"

namespace railmpi::sim {

class World;

class Administrator : NonCopyable {
 public:
  // It takes so many at once after a rest.
  static constexpr int kBurst = 64;

  // Null if there is no such path.
  using OnReply = std::function<void(const ibv_path_record*)>;

  explicit Administrator(World& world) : world_(world) {}

  // Calls back later, or never.
  void ask(int host, int rail, const ibv_path_record& wanted, OnReply on_reply);

  double queries_a_second = 1e6;
  Duration round_trip = 100us;
  bool is_running = true;
  ibv_mtu mtu = IBV_MTU_4096;
  // By host. Nothing if there is no path.
  std::function<std::optional<int>(int from, int to, int qos_class)> service_level =
      [](int, int, int) { return 0; };
  // Sees each reply on its way to libibumad, and may change it.
  std::function<void(Bytes& packet)> tap;

  std::size_t queries = 0;
  std::size_t dropped = 0;

 private:
  bool admits();
  std::optional<int> host_of(const ibv_gid& gid, int rail);

  World& world_;
  // When it will have worked off what it has taken.
  Instant idle_at_;
  std::map<std::pair<int, Address>, int> hosts_by_gid_;
};

}  // namespace railmpi::sim
