#include "transport/verbs/connect/endpoint_address.hpp"

#include "transport/rails.hpp"

namespace railmpi::transport::verbs {
namespace {

// A job holds an address for every rank, so lengths take one byte.
void put_short_text(ByteWriter& writer, std::string_view text) {
  text = text.substr(0, UINT8_MAX);
  writer.put(static_cast<std::uint8_t>(text.size())).put_raw(text_bytes(text));
}

std::string get_short_text(ByteReader& reader) {
  return std::string(bytes_text(reader.get_raw(reader.get<std::uint8_t>())));
}

bool is_closed(const PortEntry& port) { return port.partitions.empty() && port.cm_port == 0; }

PortEntry get_port(ByteReader& reader) {
  PortEntry port;
  port.device = get_short_text(reader);
  port.number = reader.get<std::uint8_t>();
  port.needs_grh = reader.get<std::uint8_t>() != 0;
  port.lid = reader.get<std::uint16_t>();
  port.cm_port = reader.get<std::uint16_t>();
  port.partitions.resize(reader.get<std::uint8_t>());
  for (Partition& partition : port.partitions) {
    partition.pkey_index = reader.get<std::uint16_t>();
    partition.mailbox = reader.get<std::uint32_t>();
  }
  if (is_closed(port)) port.problem = get_short_text(reader);
  return port;
}

}  // namespace

Bytes write_endpoint_address(const std::vector<PortEntry>& ports) {
  ByteWriter writer;
  writer.put(kWireVersion);
  for (const PortEntry& port : ports) {
    put_short_text(writer, port.device);
    writer.put(static_cast<std::uint8_t>(port.number));
    writer.put(static_cast<std::uint8_t>(port.needs_grh)).put(port.lid).put(port.cm_port);
    writer.put(static_cast<std::uint8_t>(port.partitions.size()));
    for (const Partition& partition : port.partitions) {
      writer.put(partition.pkey_index).put(partition.mailbox);
    }
    if (is_closed(port)) put_short_text(writer, port.problem);
  }
  return writer.take();
}

Contact find_contact(ByteView endpoint_address, const fabric::RdmaEnd& end) {
  if (endpoint_address.empty()) fail("the rank has no RDMA port open");
  ByteReader reader(endpoint_address);
  if (const auto version = reader.get<std::uint16_t>(); version != kWireVersion) {
    fail("the ranks run different versions of RailMPI (wire versions {} and {})", kWireVersion,
         version);
  }
  while (!reader.rest().empty()) {
    const PortEntry port = get_port(reader);
    if (port.device != end.device || port.number != end.port) continue;
    if (is_closed(port)) fail("{}:{}: {}", end.device, end.port, port.problem);
    for (const Partition& partition : port.partitions) {
      if (partition.pkey_index != end.pkey_index) continue;
      return {partition.mailbox, port.needs_grh, port.lid, port.cm_port};
    }
    if (port.cm_port != 0) return {0, port.needs_grh, port.lid, port.cm_port};
    fail("{}:{} takes no connections on P_Key {:#06x}", end.device, end.port, end.pkey);
  }
  fail("{}:{} is not among the ports that the rank opened", end.device, end.port);
}

}  // namespace railmpi::transport::verbs
