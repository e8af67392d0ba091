#include "fabric/path_records/sa_packet.hpp"

namespace railmpi::fabric::paths {
namespace {

// The fields of a PathRecord that a query fills in.
constexpr std::uint64_t kHasDgid = 1U << 2;
constexpr std::uint64_t kHasSgid = 1U << 3;
constexpr std::uint64_t kHasDlid = 1U << 4;
constexpr std::uint64_t kHasTrafficClass = 1U << 10;
constexpr std::uint64_t kHasReversible = 1U << 11;
constexpr std::uint64_t kHasPathCount = 1U << 12;
constexpr std::uint64_t kHasPkey = 1U << 13;
constexpr std::uint64_t kHasQosClass = 1U << 14;

constexpr std::size_t kRecordOffset = offsetof(umad_sa_packet, data);

std::optional<Outcome> outcome_of(std::uint16_t status) {
  const int own_status = status >> 8;
  if (status == UMAD_STATUS_SUCCESS) return Outcome::kFound;
  if ((status & UMAD_STATUS_BUSY) != 0 || own_status == UMAD_SA_STATUS_NO_RESOURCES) return {};
  return own_status == UMAD_SA_STATUS_NO_RECORDS || own_status == UMAD_SA_STATUS_INVALID_GID
             ? Outcome::kNoPath
             : Outcome::kRefused;
}

}  // namespace

umad_sa_packet make_query(std::uint32_t id, const Address& source, const Key& key) {
  ibv_path_record wanted{};
  wanted.sgid = to_gid(source);
  wanted.dgid = to_gid(key.dgid);
  wanted.dlid = htobe16(key.dlid);
  wanted.pkey = htobe16(key.pkey);
  // The other end of a connection uses the same path backwards.
  wanted.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1;
  // A QoS policy matches on the QoS class, which is where RDMA CM puts the type of service too.
  wanted.tclass = key.traffic_class;
  wanted.qosclass_sl = htobe16(key.traffic_class << 4);

  umad_sa_packet packet{};
  packet.mad_hdr.base_version = UMAD_BASE_VERSION;
  packet.mad_hdr.mgmt_class = UMAD_CLASS_SUBN_ADM;
  packet.mad_hdr.class_version = UMAD_SA_CLASS_VERSION;
  packet.mad_hdr.method = UMAD_METHOD_GET;
  packet.mad_hdr.tid = htobe64(id);
  packet.mad_hdr.attr_id = htobe16(UMAD_SA_ATTR_PATH_REC);
  packet.comp_mask =
      htobe64(kHasSgid | (key.dlid != 0 ? kHasDlid : kHasDgid) | kHasPkey | kHasReversible |
              kHasPathCount | (key.traffic_class != 0 ? kHasTrafficClass | kHasQosClass : 0));
  std::memcpy(packet.data, &wanted, sizeof wanted);
  return packet;
}

std::optional<std::uint32_t> id_in(ByteView packet) {
  if (packet.size() < sizeof(umad_hdr)) return std::nullopt;
  // The upper half is the kernel's.
  return static_cast<std::uint32_t>(be64toh(ByteReader(packet).get<umad_hdr>().tid));
}

std::optional<Reply> read_reply(ByteView packet, const Address& source, const Key& key) {
  if (packet.size() < sizeof(umad_hdr)) return std::nullopt;
  const auto header = ByteReader(packet).get<umad_hdr>();
  const bool is_path_reply =
      header.base_version == UMAD_BASE_VERSION && header.mgmt_class == UMAD_CLASS_SUBN_ADM &&
      header.class_version == UMAD_SA_CLASS_VERSION && header.method == UMAD_METHOD_GET_RESP &&
      be16toh(header.attr_id) == UMAD_SA_ATTR_PATH_REC;
  const std::optional<Outcome> outcome = outcome_of(be16toh(header.status));
  if (!is_path_reply || !outcome) return std::nullopt;
  if (outcome != Outcome::kFound) return Reply{*outcome, {}};
  if (packet.size() < kRecordOffset + sizeof(Record)) return std::nullopt;
  const auto record = ByteReader(packet.subspan(kRecordOffset)).get<Record>();
  return record.answers(source, key) ? std::optional(Reply{*outcome, record}) : std::nullopt;
}

}  // namespace railmpi::fabric::paths
