// The inventory as JSON, format 1.
#include <algorithm>
#include <charconv>
#include <limits>
#include <nlohmann/json.hpp>

#include "fabric/inventory.hpp"

namespace railmpi::fabric {
namespace {

using Json = nlohmann::json;

constexpr int kFormat = 1;
constexpr std::size_t kMaxNameSize = 1024;
// Planning tries each of one host's against each of another's.
constexpr std::size_t kMaxPorts = 1024;
constexpr std::size_t kMaxRows = 2048;
constexpr std::size_t kMaxListSize = 65536;

// In the order of each enumeration.
using Names = std::span<const std::string_view>;
constexpr std::array<std::string_view, 2> kLinks{"infiniband", "ethernet"};
constexpr std::array<std::string_view, 3> kStates{"down", "init", "active"};
constexpr std::array<std::string_view, 3> kGidTypes{"ib", "roce-v1", "roce-v2"};
constexpr std::array<std::string_view, 6> kObstacles{"unknown",        "no-kernel-module",
                                                     "no-device-node", "no-permission",
                                                     "no-provider",    "not-ib-or-roce"};

template <typename Enum>
std::string name_of(Enum value, Names names) {
  return std::string(names[static_cast<std::size_t>(value)]);
}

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
  if (interface.vlan) json["vlan"] = *interface.vlan;
  return json;
}

Json write_route(const Route& route) {
  Json json;
  json["to"] = route.to.to_string();
  json["interface"] = route.interface;
  return json;
}

Json write_gid(const Gid& gid) {
  Json json;
  json["index"] = gid.index;
  json["gid"] = gid.address.to_gid_string();
  json["type"] = name_of(gid.type, kGidTypes);
  if (!gid.interface.empty()) json["interface"] = gid.interface;
  return json;
}

Json write_port(const Port& port) {
  Json json;
  json["device"] = port.device;
  json["port"] = port.number;
  json["link"] = name_of(port.link, kLinks);
  json["state"] = name_of(port.state, kStates);
  json["accessible"] = port.accessible;
  if (port.obstacle != Obstacle::kUnknown) json["obstacle"] = name_of(port.obstacle, kObstacles);
  json["gbps"] = port.gbps;
  json["mtu"] = port.mtu;
  json["lid"] = port.lid;
  json["sm_lid"] = port.sm_lid;
  json["pkeys"] =
      write_list(port.pkeys, [](std::uint16_t pkey) { return fmt::format("{:#06x}", pkey); });
  json["gids"] = write_list(port.gids, write_gid);
  return json;
}

// A value that knows its place in the document, so that a refusal can name it.
class Field {
 public:
  Field(const Json& json, std::string place) : json_(json), place_(std::move(place)) {}

  [[noreturn]] void refuse(std::string_view expected) const {
    fail("bad inventory: {} must be {}", place_.empty() ? "the document" : place_, expected);
  }

  // Null counts as absent.
  std::optional<Field> find(const char* key) const {
    if (!json_.is_object()) refuse("an object");
    const auto found = json_.find(key);
    if (found == json_.end() || found->is_null()) return std::nullopt;
    return Field(*found, place_of(key));
  }

  Field operator[](const char* key) const {
    if (std::optional<Field> field = find(key)) return *field;
    fail("bad inventory: {} is missing", place_of(key));
  }

  template <typename Item>
  std::vector<Item> list(Item (*read)(const Field&), std::size_t limit = kMaxListSize) const {
    if (!json_.is_array() || json_.size() > limit)
      refuse(fmt::format("a list of at most {} items", limit));
    std::vector<Item> items;
    items.reserve(json_.size());
    for (const Json& item : json_)
      items.push_back(read(Field(item, fmt::format("{}[{}]", place_, items.size()))));
    return items;
  }

  template <typename Integer>
  Integer whole(Integer most = std::numeric_limits<Integer>::max()) const {
    if (!json_.is_number_unsigned() ||
        json_.get<std::uint64_t>() > static_cast<std::uint64_t>(most)) {
      refuse(fmt::format("a whole number from 0 to {}", most));
    }
    return static_cast<Integer>(json_.get<std::uint64_t>());
  }

  double amount() const {
    if (!json_.is_number() || json_.get<double>() < 0) refuse("a number that is not negative");
    return json_.get<double>();
  }

  bool flag() const {
    if (!json_.is_boolean()) refuse("true or false");
    return json_.get<bool>();
  }

  const std::string& text() const {
    const auto* text = json_.get_ptr<const std::string*>();
    if (text == nullptr || text->size() > kMaxNameSize)
      refuse(fmt::format("text of at most {} bytes", kMaxNameSize));
    return *text;
  }

  template <typename Enum>
  std::optional<Enum> known_choice(Names names) const {
    const auto found = std::ranges::find(names, text());
    if (found == names.end()) return std::nullopt;
    return static_cast<Enum>(found - names.begin());
  }

  template <typename Enum>
  Enum choice(Names names) const {
    if (const auto value = known_choice<Enum>(names)) return *value;
    std::string expected;
    for (const std::string_view name : names)
      expected += fmt::format("{} {}", expected.empty() ? "one of" : ",", name);
    refuse(expected);
  }

 private:
  std::string place_of(const char* key) const { return place_.empty() ? key : place_ + "." + key; }

  const Json& json_;
  std::string place_;
};

Cidr read_cidr(const Field& field) {
  if (const auto cidr = Cidr::parse(field.text())) return *cidr;
  field.refuse("an address with the length of its prefix, such as 10.0.0.1/24");
}

Address read_address(const Field& field) {
  if (const auto address = Address::parse(field.text())) return *address;
  field.refuse("written as an IP address");
}

std::uint16_t read_pkey(const Field& field) {
  std::string_view digits = field.text();
  if (digits.starts_with("0x") || digits.starts_with("0X")) digits.remove_prefix(2);
  const char* const last = digits.data() + digits.size();
  std::uint16_t pkey = 0;
  const auto [end, error] = std::from_chars(digits.data(), last, pkey, 16);
  if (error != std::errc{} || end != last) field.refuse("16 bits in hexadecimal, such as 0xffff");
  return pkey;
}

Interface read_interface(const Field& field) {
  Interface interface;
  interface.name = field["name"].text();
  interface.up = field["up"].flag();
  interface.mtu = field["mtu"].whole<int>();
  interface.addresses = field["addresses"].list(read_cidr);
  if (const auto vlan = field.find("vlan")) interface.vlan = vlan->whole(4095);
  return interface;
}

Route read_route(const Field& field) { return {read_cidr(field["to"]), field["interface"].text()}; }

Gid read_gid(const Field& field) {
  Gid gid;
  gid.index = field["index"].whole<std::uint16_t>();
  gid.address = read_address(field["gid"]);
  gid.type = field["type"].choice<GidType>(kGidTypes);
  if (const auto interface = field.find("interface")) gid.interface = interface->text();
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
  return port;
}

// Before parsing, because the parser builds all that it has read before it can be stopped.
void check_nesting(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char each = text[i];
    if (each == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (each == '\\') ++i;
    } else if (each == ']' || each == '}') {
      --depth;
    } else if ((each == '[' || each == '{') && ++depth > kMaxInventoryNesting) {
      fail("bad inventory: it is nested more than {} deep at byte {}", kMaxInventoryNesting, i + 1);
    }
  }
}

Json parse(std::string_view text) {
  if (text.size() > kMaxInventorySize) {
    fail("bad inventory: it has {} bytes, and the limit is {}", text.size(), kMaxInventorySize);
  }
  check_nesting(text);
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    fail("bad inventory: it is not JSON at byte {}", error.byte);
  } catch (const Json::out_of_range&) {
    fail("bad inventory: it holds a number that is too large");
  }
}

}  // namespace

Bytes encode(const Inventory& inventory) {
  Json json;
  json["format"] = kFormat;
  json["host"] = inventory.host;
  json["network_stack"] = inventory.network_stack;
  json["memlock"]["soft"] = write_limit(inventory.memlock_soft);
  json["memlock"]["hard"] = write_limit(inventory.memlock_hard);
  json["interfaces"] = write_list(inventory.interfaces, write_interface);
  json["routes"] = write_list(inventory.routes, write_route);
  json["ports"] = write_list(inventory.ports, write_port);
  const std::string text = json.dump(-1, ' ', false, Json::error_handler_t::replace);
  const ByteView bytes = text_bytes(text);
  return {bytes.begin(), bytes.end()};
}

Inventory decode_inventory(ByteView bytes) {
  const Json json = parse(bytes_text(bytes));
  const Field root(json, "");
  if (const int format = root["format"].whole<int>(); format != kFormat) {
    fail("bad inventory: it is in format {}, and this version reads format {}", format, kFormat);
  }
  Inventory inventory;
  inventory.host = root["host"].text();
  if (const auto stack = root.find("network_stack")) inventory.network_stack = stack->text();
  if (const auto soft = root["memlock"].find("soft"))
    inventory.memlock_soft = soft->whole<std::uint64_t>();
  if (const auto hard = root["memlock"].find("hard"))
    inventory.memlock_hard = hard->whole<std::uint64_t>();
  inventory.interfaces = root["interfaces"].list(read_interface);
  inventory.routes = root["routes"].list(read_route);
  inventory.ports = root["ports"].list(read_port, kMaxPorts);
  return inventory;
}

}  // namespace railmpi::fabric
