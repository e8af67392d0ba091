// The inventory as the ranks of a job exchange it. A rank reads one for each host that it talks to,
// which as JSON would take longer than connecting.
#include <tuple>

#include "fabric/inventory/inventory.hpp"

namespace railmpi::fabric {
namespace {

template <typename T, typename Record>
concept IsRecord = std::same_as<std::remove_const_t<T>, Record>;

// What is exchanged of each record. A field that is added to one stops these from compiling.

auto exchanged(IsRecord<Gid> auto& gid) {
  auto& [index, address, type, interface, own_interface_index] = gid;
  return std::tie(index, address, type, interface);
}

auto exchanged(IsRecord<Port> auto& port) {
  auto& [device, number, link, state, accessible, gbps, mtu, lid, sm_lid, pkeys, gids, obstacle,
         tos, numa_node, own_nearness, driver, driver_version, firmware, virtual_function] = port;
  return std::tie(device, number, link, state, accessible, gbps, mtu, lid, sm_lid, pkeys, gids,
                  obstacle, tos, numa_node, driver, driver_version, firmware, virtual_function);
}

auto exchanged(IsRecord<Interface> auto& interface) {
  auto& [name, up, mtu, vlan, addresses, kind, parent, master, gid, pkey] = interface;
  return std::tie(name, up, mtu, vlan, addresses, kind, parent, master, gid, pkey);
}

auto exchanged(IsRecord<IpRoute> auto& route) {
  auto& [to, interface] = route;
  return std::tie(to, interface);
}

auto exchanged(IsRecord<Versions> auto& versions) {
  auto& [kernel, rdma_core, own] = versions;
  return std::tie(kernel, rdma_core, own);
}

auto exchanged(IsRecord<DeviceChoice> auto& choice) {
  auto& [name, port] = choice;
  return std::tie(name, port);
}

auto exchanged(IsRecord<InterfaceChoice> auto& choice) {
  auto& [name, subnet, is_excluded] = choice;
  return std::tie(name, subnet, is_excluded);
}

auto exchanged(IsRecord<PathChoices> auto& choices) {
  auto& [devices, subnets, gid_index, pkey, sl, traffic_class, interfaces] = choices;
  return std::tie(devices, subnets, gid_index, pkey, sl, traffic_class, interfaces);
}

auto exchanged(IsRecord<Inventory> auto& inventory) {
  auto& [host, stack, soft, hard, interfaces, routes, ports, versions, choices] = inventory;
  return std::tie(host, stack, soft, hard, interfaces, routes, ports, versions, choices);
}

template <typename T>
concept IsOptional = std::same_as<T, std::optional<typename T::value_type>>;

template <typename T>
void pack_value(ByteWriter& out, const T& value) {
  if constexpr (std::same_as<T, std::string>) {
    out.put_text(value);
  } else if constexpr (IsOptional<T>) {
    out.put(value.has_value());
    if (value) pack_value(out, *value);
  } else if constexpr (std::ranges::range<T>) {
    out.put(static_cast<std::uint32_t>(value.size()));
    for (const auto& item : value) pack_value(out, item);
  } else if constexpr (requires { exchanged(value); }) {
    std::apply([&](const auto&... field) { (pack_value(out, field), ...); }, exchanged(value));
  } else {
    out.put(value);
  }
}

template <typename T>
void unpack_value(ByteReader& in, T& value) {
  if constexpr (std::same_as<T, std::string>) {
    value = in.get_text();
  } else if constexpr (std::same_as<T, bool>) {
    value = in.get<std::uint8_t>() != 0;
  } else if constexpr (IsOptional<T>) {
    if (in.get<std::uint8_t>() != 0) unpack_value(in, value.emplace());
  } else if constexpr (std::ranges::range<T>) {
    // It grows item by item, so a false count runs out of bytes rather than of memory.
    for (auto left = in.get<std::uint32_t>(); left != 0; --left) {
      unpack_value(in, value.emplace_back());
    }
  } else if constexpr (requires { exchanged(value); }) {
    std::apply([&](auto&... field) { (unpack_value(in, field), ...); }, exchanged(value));
  } else {
    value = in.get<T>();
  }
}

}  // namespace

Bytes pack(const Inventory& inventory) {
  ByteWriter out;
  pack_value(out, inventory);
  return out.take();
}

Inventory unpack_inventory(ByteView bytes) {
  Inventory inventory;
  try {
    ByteReader in(bytes);
    unpack_value(in, inventory);
    if (!in.rest().empty()) fail("{} bytes follow its end", in.rest().size());
  } catch (const Error& error) {
    fail("bad inventory: {}", error.what());
  }
  return inventory;
}

}  // namespace railmpi::fabric
