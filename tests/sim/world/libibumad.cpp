// What path records need of a machine: libibumad, and a cache that a host's processes share.
#include <endian.h>
#include <infiniband/umad_sa.h>

#include <algorithm>

#include "fabric/path_records/storage.hpp"
#include "fabric/path_records/umad_library.hpp"
#include "sim/world/world.hpp"

namespace railmpi::sim {
namespace {

struct ManagementDevice {
  ManagementDevice(Process& owner, int on_rail) : process(owner), rail(on_rail), bell(owner) {}

  Process& process;
  int rail;
  Descriptor bell;
  std::deque<Bytes> replies;
};

// By descriptor.
std::map<int, std::shared_ptr<ManagementDevice>> management_devices;

ib_user_mad& envelope_of(void* umad) { return *static_cast<ib_user_mad*>(umad); }

void* mad_in(void* umad) { return static_cast<std::byte*>(umad) + sizeof(ib_user_mad); }

int open_management_device(const char* name, int /*port*/) {
  Process& process = Process::current();
  const Host& host = process.world().hosts[process.host()];
  const auto port = std::ranges::find(host.inventory.ports, name, &fabric::Port::device);
  if (port == host.inventory.ports.end()) return -ENODEV;
  errno = EACCES;
  if (!host.permits_umad) return -EIO;
  auto device = std::make_shared<ManagementDevice>(process, port - host.inventory.ports.begin());
  management_devices[device->bell.number()] = device;
  return device->bell.number();
}

int set_management_address(void* umad, int lid, int qp, int /*sl*/, int qkey) {
  ib_mad_addr_t& address = envelope_of(umad).addr;
  address.lid = htobe16(lid);
  address.qpn = htobe32(qp);
  address.qkey = htobe32(qkey);
  return 0;
}

int send_management_packet(int number, int /*agent*/, void* umad, int /*size*/, int timeout_ms,
                           int /*retries*/) {
  const std::shared_ptr<ManagementDevice>& device = management_devices.at(number);
  World& world = device->process.world();
  const ib_mad_addr_t& to = envelope_of(umad).addr;
  if (be32toh(to.qpn) != 1 || be32toh(to.qkey) != UMAD_QKEY || timeout_ms <= 0) {
    world.violation("a path query is sent so that no answer can come");
  }
  if (be16toh(to.lid) != world.port({device->process.host(), device->rail}).sm_lid) return 0;
  const umad_sa_packet query = *static_cast<umad_sa_packet*>(mad_in(umad));
  const auto reply = [&world, query, asker = std::weak_ptr(device)](const ibv_path_record* path) {
    umad_sa_packet packet = query;
    packet.mad_hdr.method = UMAD_METHOD_GET_RESP;
    packet.mad_hdr.status = htobe16(path != nullptr ? 0 : UMAD_SA_STATUS_NO_RECORDS << 8);
    if (path != nullptr) std::memcpy(packet.data, path, sizeof *path);
    if (const std::shared_ptr<ManagementDevice> open = asker.lock()) {
      open->replies.push_back(ByteWriter().put(packet).take());
      if (world.administrator.tap) world.administrator.tap(open->replies.back());
      open->bell.set_ready(true);
    }
  };
  world.administrator.ask(device->process.host(), device->rail,
                          ByteReader(bytes_of(query.data)).get<ibv_path_record>(), reply);
  return 0;
}

int receive_management_packet(int number, void* umad, int* size, int timeout_ms) {
  ManagementDevice& device = *management_devices.at(number);
  if (timeout_ms != 0) device.process.world().violation("umad_recv() would block");
  if (device.replies.empty()) return -EAGAIN;
  envelope_of(umad).status = 0;
  *size = std::min<int>(*size, device.replies.front().size());
  std::copy_n(device.replies.front().begin(), *size, static_cast<std::byte*>(mad_in(umad)));
  device.replies.pop_front();
  device.bell.set_ready(!device.replies.empty());
  return 0;
}

}  // namespace
}  // namespace railmpi::sim

namespace railmpi::fabric::paths {

const UmadLibrary& umad_library() {
  static const UmadLibrary calls{
      .open_port = sim::open_management_device,
      .close_port = [](int number) { return sim::management_devices.erase(number) == 1 ? 0 : -1; },
      .register_agent = [](int, int, int, std::uint8_t, long*) { return 0; },
      .get_mad = sim::mad_in,
      .set_addr = sim::set_management_address,
      .set_pkey = [](void*, int) { return 0; },
      .send = sim::send_management_packet,
      .recv = sim::receive_management_packet,
      .status = [](void* umad) { return static_cast<int>(sim::envelope_of(umad).status); }};
  return calls;
}

std::shared_ptr<Storage> open_shared_storage(const std::string& /*parent*/, const Address& source) {
  sim::Process& process = sim::Process::current();
  std::shared_ptr<Storage>& cache = process.world().hosts[process.host()].path_caches[source];
  if (!cache) cache = std::make_shared<MemoryStorage>();
  return cache;
}

}  // namespace railmpi::fabric::paths
