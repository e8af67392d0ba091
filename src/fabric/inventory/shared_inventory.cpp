#include "fabric/inventory/shared_inventory.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "fabric/inventory/system_files.hpp"
#include "fabric/rdma_core/library.hpp"

namespace railmpi::fabric {
namespace {

// Within a host, the kernel's numbers for interfaces mean the same to all.
Bytes pack_for_host(const Inventory& inventory) {
  ByteWriter writer;
  writer.put_sized(pack(inventory));
  for (const Port& port : inventory.ports) {
    for (const Gid& gid : port.gids) writer.put(gid.interface_index);
  }
  return writer.take();
}

Inventory unpack_from_host(ByteReader reader) {
  Inventory inventory = unpack_inventory(reader.get_sized());
  for (Port& port : inventory.ports) {
    for (Gid& gid : port.gids) gid.interface_index = reader.get<unsigned>();
  }
  return inventory;
}

}  // namespace

Inventory SharedInventory::take(std::string host_name) {
  std::vector<std::string> view = usable_device_nodes();
  if (view.empty()) return take_inventory(std::move(host_name));
  view.push_back(rdma_core::verbs_file());
  return take(std::move(host_name), join(view, " "), take_inventory);
}

Inventory SharedInventory::take(std::string host_name, std::string_view view,
                                const Take& take_alone) {
  std::array<std::uint64_t, 2> hash{};
  keyed_hash(std::as_writable_bytes(std::span(hash)), secret_, "inventory",
             {bytes_of(job_), text_bytes(view)});
  once_.emplace(fmt::format("railmpi-inventory-{:016x}{:016x}", hash[0], hash[1]),
                [&] { return pack_for_host(take_alone(host_name)); });
  Inventory inventory = unpack_from_host(ByteReader(once_->result()));
  // Its taker may be in a container that lacks the driver's plug-in, or hides the devices.
  if (std::ranges::none_of(inventory.ports, &Port::accessible))
    return take_alone(std::move(host_name));
  adopt_inventory(inventory, std::move(host_name));
  return inventory;
}

}  // namespace railmpi::fabric
