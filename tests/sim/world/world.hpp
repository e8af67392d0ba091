// One run of the simulator: hosts, the network between them, and their processes.
#pragma once

#include <infiniband/verbs.h>

#include <deque>

#include "sim/world/cluster.hpp"
#include "sim/world/process.hpp"

namespace railmpi::sim {

class QueuePair;

struct PortId {
  int host = 0;
  int rail = 0;

  auto operator<=>(const PortId&) const = default;
};

// What happens to each datagram, in per cent.
struct Weather {
  unsigned lost = 0;
  unsigned repeated = 0;
  // Held back for up to 200 ms, while others pass.
  unsigned delayed = 0;
  // The send fails, which halts its queue pair.
  unsigned failed = 0;
};

// What a switch would see in a packet's headers.
struct Marking {
  int sl = 0;
  std::optional<int> traffic_class;
  std::uint16_t partition = 0;

  auto operator<=>(const Marking&) const = default;
};

struct Statistics {
  std::size_t datagrams = 0;
  std::size_t reliable_qps = 0;
  std::size_t sends = 0;
  std::size_t inline_sends = 0;
  std::size_t signalled_sends = 0;
  std::size_t not_ready = 0;
  std::size_t reads = 0;
  std::size_t bytes_read = 0;
  std::size_t refused_registrations = 0;
  std::map<int, std::size_t> bytes_by_rail;
  std::set<Marking> markings;
  std::set<int> path_mtus;
};

class World : Pinned {
 public:
  World(std::uint64_t seed, Technology technology, int host_count, int rails = 1);

  Process& spawn(int host, std::function<void(Process&)> program);
  // Runs until every process has finished. Returns why the run failed, or nothing. It fails if a
  // program throws or breaks a rule of the hardware, in a deadlock, and past `limit`.
  std::string run(Duration limit = 100s);

  Scheduler& scheduler() { return scheduler_; }
  Random& random() { return scheduler_.random(); }
  Duration elapsed() const { return scheduler_.now().time_since_epoch(); }
  // Fails the run for something that correct software never does to an adapter.
  void violation(std::string_view what);

  // Silently drops all that the port sends or receives.
  void cut(PortId port) { cut_.insert(port); }
  const fabric::Port& port(PortId id) const { return hosts[id.host].inventory.ports[id.rail]; }
  // Where a packet with this address arrives, if anywhere.
  std::optional<PortId> route(PortId from, const ibv_ah_attr& vector) const;

  std::vector<Host> hosts;
  Weather weather;
  // Sees each datagram as it is sent, and may change it. It is lost if this returns false.
  std::function<bool(PortId from, Bytes& datagram)> tap;
  Statistics statistics;

  // The adapters' own records. A number or key is never used twice.
  std::map<std::uint32_t, QueuePair*> queue_pairs;
  std::uint32_t last_number = 100;
  int open_devices = 0;

 private:
  std::string unfinished() const;

  Scheduler scheduler_;
  std::set<PortId> cut_;
  std::deque<Process> processes_;
};

}  // namespace railmpi::sim
