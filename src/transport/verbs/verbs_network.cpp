#include "transport/verbs/verbs_network.hpp"

#include <algorithm>

namespace railmpi::transport::verbs {
namespace {

// At the start, the job can still choose another transport.
void require_room_for_buffers(const Registry& registry, std::size_t arena_size) {
  constexpr std::size_t kQueueMemory = 512 * kKiB;
  const std::size_t needed = arena_size + ReceiveQueue::kLeastDepth * kRdmaFrameSize + kQueueMemory;
  if (registry.memlock_limit() < needed) {
    fail("the memlock limit is {} KiB, and RDMA needs {} KiB (see ulimit -l)",
         registry.memlock_limit() / kKiB, needed / kKiB);
  }
}

}  // namespace

VerbsNetwork::VerbsNetwork(const Context& context, const std::vector<fabric::Port>& ports,
                           std::size_t memlock_limit, bool may_cache)
    : registry_(context.loop, memlock_limit, may_cache), connector_(*this, context) {
  std::vector<CardPort> entries;
  std::string problems;
  for (const fabric::Port& port : ports) {
    if (port.state != fabric::PortState::kActive || !port.accessible) continue;
    const CardPort& entry = entries.emplace_back(open_port(port, context));
    if (entry.problem.empty()) continue;
    if (!problems.empty()) problems += "; ";
    problems += fmt::format("{}:{}: {}", port.device, port.number, entry.problem);
  }
  if (entries.empty()) fail("no RDMA port is both active and accessible");
  if (ports_.empty()) fail("{}", problems);
  card_ = write_card(entries);
}

Device& VerbsNetwork::open_device(const std::string& name, EventLoop& loop) {
  const auto handler = [this](const Device& device, const Fault& fault) {
    on_fault(device, fault);
  };
  return devices_.try_emplace(name, name, loop, registry_, handler).first->second;
}

CardPort VerbsNetwork::open_port(const fabric::Port& description, const Context& context) {
  CardPort entry;
  entry.device = description.device;
  entry.number = description.number;
  try {
    Device& device = open_device(description.device, context.loop);
    require_room_for_buffers(registry_, context.frame_arena.size());
    auto port = std::make_unique<Port>(
        device, description, context.frame_arena,
        [this](Port& at, const Message& message) { connector_.on_message(at, message); });
    entry.needs_grh = port->needs_grh();
    entry.partitions = port->mailbox().partitions();
    ports_.push_back(std::move(port));
  } catch (const Error& error) {
    entry.problem = error.what();
  }
  return entry;
}

void VerbsNetwork::connect(PeerName peer, ByteView peer_card, const Rail& rail) {
  const auto& planned = std::get<fabric::RdmaRail>(rail);
  try {
    const Contact own = find_contact(card_, planned.ends[0]);
    const Contact other = find_contact(peer_card, planned.ends[1]);
    connector_.connect(port_at(planned.ends[0]), peer, other.mailbox,
                       Route::of(planned, own.needs_grh || other.needs_grh));
  } catch (const Error& error) {
    connector_.report_failure(peer, error.what());
  }
}

// `end` is on this rank's card.
Port& VerbsNetwork::port_at(const fabric::RdmaEnd& end) {
  return **std::find_if(ports_.begin(), ports_.end(), [&](const std::unique_ptr<Port>& port) {
    return port->description().device == end.device && port->description().number == end.port;
  });
}

bool VerbsNetwork::poll() {
  bool progressed = false;
  for (const std::unique_ptr<Port>& port : ports_) {
    DataPath* path = port->data_path();
    if (path != nullptr && path->has_connections()) progressed |= path->poll();
  }
  return progressed;
}

void VerbsNetwork::arm() {
  for (const std::unique_ptr<Port>& port : ports_) {
    if (DataPath* path = port->data_path()) path->arm();
  }
}

void VerbsNetwork::on_fault(const Device& device, const Fault& fault) {
  for (const std::unique_ptr<Port>& port : ports_) {
    DataPath* path = port->data_path();
    if (path != nullptr && &port->device() == &device) path->on_fault(fault);
  }
}

}  // namespace railmpi::transport::verbs
