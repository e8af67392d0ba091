#include "transport/rank_address.hpp"

#include <algorithm>

#include "config/transport_names.hpp"
#include "transport/provider.hpp"

namespace railmpi::transport {
namespace {

// Set in an entry's first byte if a problem follows in place of an address.
constexpr std::uint8_t kHasProblem = 0x80;

}  // namespace

const RankAddress::Entry& RankAddress::of(std::string_view transport) const {
  // It is never destroyed, since a program may call MPI from its exit handlers.
  static const Entry& none = *new Entry;
  const auto found = std::ranges::find(entries, transport_number(transport), &Entry::transport);
  return found != entries.end() ? *found : none;
}

Bytes RankAddress::encode() const {
  ByteWriter writer;
  writer.put(kWireVersion).put(place).put(near_ports).put(multicast).put(tuning);
  for (const auto& [transport, address, problem] : entries) {
    if (problem.empty()) {
      writer.put(transport).put_sized(address);
    } else {
      writer.put(static_cast<std::uint8_t>(transport | kHasProblem)).put_text(problem);
    }
  }
  return writer.take();
}

RankAddress RankAddress::decode(ByteView bytes, std::uint32_t own_tuning) {
  ByteReader reader(bytes);
  if (const auto version = reader.get<std::uint16_t>(); version != kWireVersion) {
    fail("the ranks run different releases of RailMPI: wire versions {} and {}", version,
         kWireVersion);
  }
  RankAddress rank{.entries = {},
                   .place = reader.get<std::uint16_t>(),
                   .near_ports = reader.get<std::uint32_t>(),
                   .multicast = reader.get<MulticastMode>(),
                   .tuning = reader.get<std::uint32_t>()};
  if (rank.tuning != own_tuning) {
    fail(
        "the ranks differ in tunables that must agree; compare the lines with * of "
        "`railmpi info --tunables` on their hosts");
  }
  while (!reader.rest().empty()) {
    const auto first = reader.get<std::uint8_t>();
    Entry& entry = rank.entries.emplace_back();
    entry.transport = first & ~kHasProblem;
    if ((first & kHasProblem) != 0) {
      entry.problem = reader.get_text();
    } else {
      entry.address = bootstrap::copy_of(reader.get_sized());
    }
  }
  return rank;
}

}  // namespace railmpi::transport
