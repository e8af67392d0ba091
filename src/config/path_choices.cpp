#include "config/path_choices.hpp"

#include "base/text.hpp"

namespace railmpi {
namespace {

constexpr std::size_t kMostListItems = 256;

// Commas or spaces part them.
std::vector<std::string_view> list_items(std::string_view text, std::string_view example) {
  std::vector<std::string_view> items;
  for (const std::string_view piece : split(text, ',')) {
    for (const std::string_view word : split_words(piece)) items.push_back(word);
  }
  if (items.empty() || items.size() > kMostListItems) {
    fail("expected auto, or a list of 1 to {} such as {}", kMostListItems, example);
  }
  return items;
}

int number_up_to(std::string_view text, int most) {
  const auto number = parse_number(text, 0, most);
  if (!number) fail("expected auto, or a whole number from 0 to {}", most);
  return static_cast<int>(*number);
}

}  // namespace

std::string DeviceChoice::to_string() const {
  return port ? fmt::format("{}:{}", name, *port) : name;
}

std::vector<DeviceChoice> parse_devices(std::string_view text) {
  constexpr std::size_t kLongestName = 63;
  std::vector<DeviceChoice> devices;
  for (const std::string_view item : list_items(text, "mlx5_0,mlx5_1:1")) {
    const std::size_t colon = item.find(':');
    DeviceChoice device{std::string(item.substr(0, colon)), {}};
    if (device.name.empty() || device.name.size() > kLongestName) {
      fail("{} does not name a device; write NAME or NAME:PORT", in_quotes(item));
    }
    if (colon != std::string_view::npos) {
      device.port = parse_number(item.substr(colon + 1), 1, UINT8_MAX);
      if (!device.port) fail("the port of {} must be from 1 to {}", in_quotes(item), UINT8_MAX);
    }
    devices.push_back(std::move(device));
  }
  return devices;
}

std::vector<Cidr> parse_subnets(std::string_view text) {
  constexpr std::string_view kExample = "192.0.2.0/24,2001:db8::/64";
  std::vector<Cidr> subnets;
  for (const std::string_view item : list_items(text, kExample)) {
    const std::optional<Cidr> cidr = Cidr::parse(item);
    if (!cidr) fail("{} is not a subnet; write them like {}", in_quotes(item), kExample);
    subnets.push_back(cidr->subnet());
  }
  return subnets;
}

std::string InterfaceChoice::to_string() const {
  return (is_excluded ? "^" : "") + (subnet ? subnet->to_string() : name);
}

std::vector<InterfaceChoice> parse_interfaces(std::string_view text) {
  constexpr std::string_view kExample = "eth0,192.0.2.0/24 or ^lo,docker0";
  const bool excludes = trim(text).starts_with('^');
  std::vector<InterfaceChoice> choices;
  for (std::string_view item : list_items(text, kExample)) {
    if (excludes && item.starts_with('^')) item.remove_prefix(1);
    if (const std::optional<Cidr> cidr = Cidr::parse(item)) {
      choices.push_back({"", cidr->subnet(), excludes});
    } else if (!item.empty() && item.find_first_of("/^") == std::string_view::npos) {
      // Linux labels an interface's further addresses as in eth0:1.
      choices.push_back({std::string(item.substr(0, item.find(':'))), {}, excludes});
    } else {
      fail("{} is no interface or subnet; write them like {}", in_quotes(item), kExample);
    }
  }
  return choices;
}

// An address handle has eight bits for it.
int parse_gid_index(std::string_view text) { return number_up_to(text, UINT8_MAX); }

int parse_pkey(std::string_view text) {
  const auto pkey = parse_number(text, 1, UINT16_MAX);
  if (!pkey || (*pkey & kPartitionMask) == 0) {
    fail("expected auto, or a P_Key from 0x0001 to 0x7fff or from 0x8001 to 0xffff");
  }
  return static_cast<int>(*pkey);
}

int parse_service_level(std::string_view text) { return number_up_to(text, 15); }

int parse_traffic_class(std::string_view text) { return number_up_to(text, UINT8_MAX); }

int parse_dscp(std::string_view text) { return 4 * number_up_to(text, 63) + 2; }

}  // namespace railmpi
