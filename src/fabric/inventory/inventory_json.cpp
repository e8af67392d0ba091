// The inventory as JSON, format 1.
#include <tuple>

#include "config/settings.hpp"
#include "fabric/inventory/inventory.hpp"
#include "fabric/inventory/json_field.hpp"

namespace railmpi::fabric {
namespace {

constexpr int kFormat = 1;
// Planning tries each of one host's against each of another's.
constexpr std::size_t kMaxPorts = 1024;
constexpr std::size_t kMaxRows = 2048;
// The parser quotes the token that it refuses, however long.
constexpr std::size_t kLongestReason = 200;

// In the order of each enumeration.
constexpr std::array<std::string_view, 2> kLinks{"infiniband", "ethernet"};
constexpr std::array<std::string_view, 3> kStates{"down", "init", "active"};
constexpr std::array<std::string_view, 3> kGidTypes{"ib", "roce-v1", "roce-v2"};
constexpr std::array<std::string_view, 6> kObstacles{"unknown",        "no-kernel-module",
                                                     "no-device-node", "no-permission",
                                                     "no-provider",    "not-ib-or-roce"};

constexpr std::array kPathSettings{"device", "subnet",        "gid-index",    "pkey",
                                   "sl",     "traffic-class", "tcp-interface"};

void write_if_given(Json& object, const char* key, const std::string& text) {
  if (!text.empty()) object[key] = text;
}

void write_if_given(Json& object, const char* key, std::optional<int> number) {
  if (number) object[key] = *number;
}

std::string write_pkey(int pkey) { return fmt::format("{:#06x}", pkey); }

template <typename Item, typename Write>
Json write_list(const std::vector<Item>& items, Write write) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(write(item));
  return list;
}

Json write_limit(const std::optional<std::uint64_t>& limit) {
  return limit ? Json(*limit) : Json();
}

Json write_interface(const Interface& interface) {
  Json json;
  json["name"] = interface.name;
  json["up"] = interface.up;
  json["mtu"] = interface.mtu;
  json["addresses"] =
      write_list(interface.addresses, [](const Cidr& cidr) { return cidr.to_string(); });
  write_if_given(json, "vlan", interface.vlan);
  write_if_given(json, "kind", interface.kind);
  write_if_given(json, "parent", interface.parent);
  write_if_given(json, "master", interface.master);
  if (interface.gid) json["gid"] = interface.gid->to_gid_string();
  if (interface.pkey) json["pkey"] = write_pkey(*interface.pkey);
  return json;
}

Json write_route(const IpRoute& route) {
  Json json;
  json["to"] = route.to.to_string();
  json["interface"] = route.interface;
  return json;
}

Json write_gid(const Gid& gid) {
  Json json;
  json["index"] = gid.index;
  json["gid"] = gid.address.to_gid_string();
  json["type"] = to_string(gid.type);
  write_if_given(json, "interface", gid.interface);
  return json;
}

Json write_port(const Port& port) {
  Json json;
  json["device"] = port.device;
  json["port"] = port.number;
  json["link"] = to_string(port.link);
  json["state"] = to_string(port.state);
  json["accessible"] = port.accessible;
  if (port.obstacle != Obstacle::kUnknown) {
    json["obstacle"] = kObstacles.at(static_cast<std::size_t>(port.obstacle));
  }
  json["gbps"] = port.gbps;
  json["mtu"] = port.mtu;
  json["lid"] = port.lid;
  json["sm_lid"] = port.sm_lid;
  json["pkeys"] = write_list(port.pkeys, write_pkey);
  json["gids"] = write_list(port.gids, write_gid);
  write_if_given(json, "tos", port.tos);
  write_if_given(json, "numa_node", port.numa_node);
  write_if_given(json, "driver", port.driver);
  write_if_given(json, "driver_version", port.driver_version);
  write_if_given(json, "firmware", port.firmware);
  if (port.virtual_function) json["virtual_function"] = true;
  return json;
}

// As they would be typed.
Json write_choices(const PathChoices& choices) {
  const auto text_of = [](const auto& items) {
    std::string text;
    for (const auto& item : items) text += (text.empty() ? "" : ",") + item.to_string();
    return text;
  };
  Json json = Json::object();
  write_if_given(json, "device", text_of(choices.devices));
  write_if_given(json, "subnet", text_of(choices.subnets));
  write_if_given(json, "gid-index", choices.gid_index);
  if (choices.pkey) json["pkey"] = write_pkey(*choices.pkey);
  write_if_given(json, "sl", choices.sl);
  write_if_given(json, "traffic-class", choices.traffic_class);
  write_if_given(json, "tcp-interface", text_of(choices.tcp_interfaces));
  return json;
}

std::string write_inventory(const Inventory& inventory, int indent) {
  Json json;
  json["format"] = kFormat;
  json["host"] = inventory.host;
  json["network_stack"] = inventory.network_stack;
  json["memlock"]["soft"] = write_limit(inventory.memlock_soft);
  json["memlock"]["hard"] = write_limit(inventory.memlock_hard);
  json["interfaces"] = write_list(inventory.interfaces, write_interface);
  json["routes"] = write_list(inventory.routes, write_route);
  json["ports"] = write_list(inventory.ports, write_port);
  json["versions"]["kernel"] = inventory.versions.kernel;
  json["versions"]["rdma_core"] = inventory.versions.rdma_core;
  json["versions"]["railmpi"] = inventory.versions.railmpi;
  if (inventory.choices) json["settings"] = write_choices(*inventory.choices);
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

Cidr read_cidr(const Field& field) {
  if (const auto cidr = Cidr::parse(field.text())) return *cidr;
  field.refuse("an address with the length of its prefix, such as 10.0.0.1/24");
}

Address read_address(const Field& field) {
  if (const auto address = Address::parse(field.text())) return *address;
  field.refuse("written as an IP address");
}

std::uint16_t read_pkey(const Field& field) {
  if (!field.is_text()) return field.whole<std::uint16_t>();
  const std::string text = to_lower(field.text());
  const auto pkey = parse_number(text.starts_with("0x") ? text : "0x" + text, 0, UINT16_MAX);
  if (!pkey) field.refuse("16 bits in hexadecimal, such as 0xffff");
  return static_cast<std::uint16_t>(*pkey);
}

Interface read_interface(const Field& field) {
  Interface interface;
  interface.name = field["name"].text();
  interface.up = field["up"].flag();
  interface.mtu = field["mtu"].whole<int>();
  interface.addresses = field["addresses"].list(read_cidr);
  if (const auto vlan = field.find("vlan")) interface.vlan = vlan->whole(4095);
  interface.kind = field.text_or_empty("kind");
  interface.parent = field.text_or_empty("parent");
  interface.master = field.text_or_empty("master");
  if (const auto gid = field.find("gid")) interface.gid = read_address(*gid);
  if (const auto pkey = field.find("pkey")) interface.pkey = read_pkey(*pkey);
  return interface;
}

IpRoute read_route(const Field& field) {
  return {read_cidr(field["to"]), std::string(field["interface"].text())};
}

Gid read_gid(const Field& field) {
  Gid gid;
  gid.index = field["index"].whole<std::uint16_t>();
  gid.address = read_address(field["gid"]);
  gid.type = field["type"].choice<GidType>(kGidTypes);
  gid.interface = field.text_or_empty("interface");
  return gid;
}

Port read_port(const Field& field) {
  Port port;
  port.device = field["device"].text();
  port.number = field["port"].whole(255);
  port.link = field["link"].choice<LinkLayer>(kLinks);
  port.state = field["state"].choice<PortState>(kStates);
  port.accessible = field["accessible"].flag();
  if (const auto obstacle = field.find("obstacle")) {
    // A later version may tell more obstacles apart.
    port.obstacle = obstacle->known_choice<Obstacle>(kObstacles).value_or(Obstacle::kUnknown);
  }
  port.gbps = field["gbps"].amount();
  port.mtu = field["mtu"].whole(4096);
  port.lid = field["lid"].whole<std::uint16_t>();
  port.sm_lid = field["sm_lid"].whole<std::uint16_t>();
  port.pkeys = field["pkeys"].list(read_pkey, kMaxRows);
  port.gids = field["gids"].list(read_gid, kMaxRows);
  if (const auto tos = field.find("tos")) port.tos = tos->whole(UINT8_MAX);
  if (const auto node = field.find("numa_node")) port.numa_node = node->whole<int>();
  port.driver = field.text_or_empty("driver");
  port.driver_version = field.text_or_empty("driver_version");
  port.firmware = field.text_or_empty("firmware");
  if (const auto flag = field.find("virtual_function")) port.virtual_function = flag->flag();
  return port;
}

PathChoices read_choices(const Field& field) {
  Settings settings;
  for (const char* name : kPathSettings) {
    if (const auto value = field.find(name)) {
      find_setting(name)->apply(settings, value->as_text(), value->place());
    }
  }
  return settings.path;
}

Json parse(std::string_view text) {
  if (text.size() > kMaxInventorySize) {
    fail("it has {} bytes, and the limit is {}", text.size(), kMaxInventorySize);
  }
  const auto check_depth = [](int depth, Json::parse_event_t event, const Json& /*value*/) {
    using enum Json::parse_event_t;
    if (depth >= kMaxInventoryNesting && (event == object_start || event == array_start)) {
      fail("it is nested more than {} deep", kMaxInventoryNesting);
    }
    return false;
  };
  try {
    // This pass keeps nothing: with a callback, the parser takes quadratic time to build a list.
    std::ignore = Json::parse(text, check_depth, true, /*ignore_comments=*/true);
    return Json::parse(text, nullptr, true, /*ignore_comments=*/true);
  } catch (const Json::parse_error& error) {
    // After the name of the exception, it gives the place and what was expected there.
    const std::string_view reason = error.what();
    fail("it is not JSON {}", printable(reason.substr(reason.find("at line"), kLongestReason)));
  } catch (const Json::out_of_range&) {
    fail("it holds a number that is too large");
  }
}

Inventory read_inventory(const Field& root) {
  if (const int format = root["format"].whole<int>(); format != kFormat) {
    fail("it is in format {}, and this version reads format {}", format, kFormat);
  }
  Inventory inventory;
  inventory.host = root["host"].text();
  inventory.network_stack = root.text_or_empty("network_stack");
  const Field memlock = root["memlock"];
  if (const auto soft = memlock.find("soft")) inventory.memlock_soft = soft->whole<std::uint64_t>();
  if (const auto hard = memlock.find("hard")) inventory.memlock_hard = hard->whole<std::uint64_t>();
  inventory.interfaces = root["interfaces"].list(read_interface);
  inventory.routes = root["routes"].list(read_route);
  inventory.ports = root["ports"].list(read_port, kMaxPorts);
  if (const auto versions = root.find("versions")) {
    inventory.versions = {versions->text_or_empty("kernel"), versions->text_or_empty("rdma_core"),
                          versions->text_or_empty("railmpi")};
  }
  if (const auto choices = root.find("settings")) inventory.choices = read_choices(*choices);
  return inventory;
}

}  // namespace

std::string_view to_string(GidType type) { return kGidTypes.at(static_cast<std::size_t>(type)); }

std::string_view to_string(LinkLayer link) { return kLinks.at(static_cast<std::size_t>(link)); }

std::string_view to_string(PortState state) { return kStates.at(static_cast<std::size_t>(state)); }

Bytes encode(const Inventory& inventory) {
  const std::string text = write_inventory(inventory, -1);
  const ByteView bytes = text_bytes(text);
  return {bytes.begin(), bytes.end()};
}

std::string to_json(const Inventory& inventory) { return write_inventory(inventory, 2) + '\n'; }

Inventory decode_inventory(ByteView bytes) {
  try {
    const Json json = parse(bytes_text(bytes));
    return read_inventory(Field(json));
  } catch (const Error& error) {
    fail("bad inventory: {}", error.what());
  }
}

}  // namespace railmpi::fabric
