#include "fabric/path_records/acm.hpp"

#include <algorithm>

namespace railmpi::fabric::paths {
namespace {

constexpr std::uint8_t kAcmVersion = 1;
constexpr std::uint8_t kResolve = 0x01;
constexpr std::uint8_t kIsReply = 0x80;

constexpr std::uint32_t kIsSource = 1U << 0;
constexpr std::uint32_t kIsDestination = 1U << 1;
constexpr std::uint32_t kNoDelay = 1U << 30;
constexpr std::uint32_t kQueryAdministrator = 1U << 31;

enum class ItemType : std::uint16_t { kIpv4 = 2, kIpv6 = 3, kPath = 0x10 };

struct Item {
  std::uint32_t flags = 0;
  ItemType type{};
  std::uint16_t unused = 0;
  std::array<std::byte, sizeof(Record)> content{};
};

static_assert(sizeof(AcmHeader) + 8 * sizeof(Item) == kLargestAcmMessage);

AcmStatus read_path(const Item& item, AcmRequest& request) {
  const auto wanted = ByteReader(item.content).get<Record>();
  const int qos_class = be16toh(wanted.wire.qosclass_sl) >> 4;
  // Our key has no room for these. A client that gets no data asks the kernel.
  if (wanted.wire.service_id != 0 || qos_class > UINT8_MAX) return AcmStatus::kNoData;
  request.sgid = wanted.sgid();
  request.slid = be16toh(wanted.wire.slid);
  request.key.dgid = wanted.dgid();
  request.key.dlid = request.key.dgid.is_unspecified() ? wanted.dlid() : 0;
  request.key.pkey = wanted.pkey();
  request.key.traffic_class = qos_class != 0 ? qos_class : wanted.wire.tclass;
  return request.key.dlid > kLastUnicastLid ? AcmStatus::kBadDestination : AcmStatus::kSuccess;
}

AcmStatus read_ip_address(const Item& item, AcmRequest& request) {
  const std::uint32_t role = item.flags & (kIsSource | kIsDestination);
  if (role != kIsSource && role != kIsDestination) return AcmStatus::kInvalid;
  if (item.type != ItemType::kIpv4 && item.type != ItemType::kIpv6) {
    return role == kIsSource ? AcmStatus::kBadSourceType : AcmStatus::kBadDestinationType;
  }
  std::optional<Address>& address = role == kIsSource ? request.source_ip : request.destination_ip;
  if (address) return AcmStatus::kInvalid;
  address =
      Address::from_bytes(ByteView(item.content).first(item.type == ItemType::kIpv4 ? 4 : 16));
  return AcmStatus::kSuccess;
}

Item make_item(std::uint32_t flags, ItemType type, ByteView content) {
  Item item{flags, type};
  std::ranges::copy(content, item.content.begin());
  return item;
}

Bytes make_reply(const AcmHeader& request, AcmStatus status, std::span<const Item> items) {
  const auto length = static_cast<std::uint16_t>(sizeof(AcmHeader) + items.size_bytes());
  const AcmHeader header{.version = kAcmVersion,
                         .opcode = static_cast<std::uint8_t>(request.opcode | kIsReply),
                         .status = status,
                         .length = request.opcode == kResolve ? length : htobe16(length),
                         .id = request.id};
  return ByteWriter().put(header).put_raw(std::as_bytes(items)).take();
}

}  // namespace

std::optional<std::size_t> acm_message_size(const AcmHeader& header) {
  const std::size_t size = header.opcode == kResolve ? header.length : be16toh(header.length);
  const bool is_sound =
      header.version == kAcmVersion && size >= sizeof header && size <= kLargestAcmMessage;
  return is_sound ? std::optional(size) : std::nullopt;
}

AcmRequest read_acm_request(ByteView message) {
  ByteReader reader(message);
  AcmRequest request;
  if (reader.get<AcmHeader>().opcode != kResolve || reader.rest().size() % sizeof(Item) != 0) {
    request.status = AcmStatus::kInvalid;
  }
  while (request.status == AcmStatus::kSuccess && !reader.rest().empty()) {
    const auto item = reader.get<Item>();
    request.must_ask |= (item.flags & kQueryAdministrator) != 0;
    request.will_not_wait |= (item.flags & kNoDelay) != 0;
    request.status =
        item.type == ItemType::kPath ? read_path(item, request) : read_ip_address(item, request);
  }
  const bool has_destination =
      request.destination_ip || request.key.dlid != 0 || !request.key.dgid.is_unspecified();
  if (request.status == AcmStatus::kSuccess && !has_destination) {
    request.status = AcmStatus::kBadDestination;
  }
  return request;
}

Bytes acm_refusal(const AcmHeader& request, AcmStatus status) {
  return make_reply(request, status, {});
}

Bytes acm_answer(const AcmHeader& request, const Record& record,
                 const std::optional<Address>& source_ip) {
  constexpr std::uint32_t kForEveryUse =
      IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL;
  std::vector<Item> items{make_item(kForEveryUse, ItemType::kPath, bytes_of(record))};
  if (source_ip && source_ip->is_ipv4()) {
    items.push_back(make_item(kIsSource, ItemType::kIpv4, bytes_of(*source_ip).last(4)));
  } else if (source_ip) {
    items.push_back(make_item(kIsSource, ItemType::kIpv6, bytes_of(*source_ip)));
  }
  return make_reply(request, AcmStatus::kSuccess, items);
}

}  // namespace railmpi::fabric::paths
