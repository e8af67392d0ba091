#include "railmpi/doctor/protocol.hpp"

namespace railmpi::cli::doctor {
namespace {

void put_rail(ByteWriter& writer, const fabric::RdmaRail& rail) {
  writer.put(rail.mtu).put(rail.sl).put(rail.traffic_class);
  for (const fabric::RdmaEnd& end : rail.ends) {
    writer.put_text(end.device).put(end.port).put(end.gid_index).put(end.gid_type).put(end.gid);
    writer.put(end.pkey_index).put(end.pkey).put(end.lid);
  }
}

void put_rail(ByteWriter& writer, const fabric::TcpRail& rail) {
  for (const fabric::TcpEnd& end : rail.ends) writer.put(end.address).put_text(end.interface);
}

fabric::RdmaRail get_rdma_rail(ByteReader& reader) {
  fabric::RdmaRail rail;
  for (int* field : {&rail.mtu, &rail.sl, &rail.traffic_class}) *field = reader.get<int>();
  for (fabric::RdmaEnd& end : rail.ends) {
    end = {std::string(reader.get_text()), reader.get<int>(),          reader.get<int>(),
           reader.get<fabric::GidType>(),  reader.get<Address>(),      reader.get<int>(),
           reader.get<std::uint16_t>(),    reader.get<std::uint16_t>()};
  }
  return rail;
}

fabric::TcpRail get_tcp_rail(ByteReader& reader) {
  fabric::TcpRail rail;
  for (fabric::TcpEnd& end : rail.ends) {
    end = {reader.get<Address>(), std::string(reader.get_text())};
  }
  return rail;
}

}  // namespace

Bytes Assignment::pack() const {
  ByteWriter writer;
  writer.put(secret).put<std::uint8_t>(leads).put<std::uint8_t>(with_bandwidth);
  const auto* rdma = std::get_if<fabric::RdmaRail>(&rail);
  writer.put<std::uint8_t>(rdma != nullptr);
  if (rdma != nullptr) {
    put_rail(writer, *rdma);
  } else {
    put_rail(writer, std::get<fabric::TcpRail>(rail));
  }
  return writer.take();
}

Assignment Assignment::unpack(ByteView packed) {
  ByteReader reader(packed);
  Assignment assignment;
  assignment.secret = reader.get<Secret>();
  assignment.leads = reader.get<std::uint8_t>() != 0;
  assignment.with_bandwidth = reader.get<std::uint8_t>() != 0;
  if (reader.get<std::uint8_t>() != 0) {
    assignment.rail = get_rdma_rail(reader);
  } else {
    assignment.rail = get_tcp_rail(reader);
  }
  return assignment;
}

Bytes Measurement::pack() const {
  ByteWriter writer;
  writer.put_text(failure).put(latency).put(gbps).put<std::uint8_t>(full_packet_passed);
  for (const fabric::Finding& finding : findings) {
    writer.put_text(finding.code).put(finding.severity).put_text(finding.host);
    writer.put_text(finding.message).put_text(finding.fix);
  }
  return writer.take();
}

Measurement Measurement::unpack(ByteView packed) {
  ByteReader reader(packed);
  const auto text = [&] { return std::string(reader.get_text()); };
  Measurement measured{text(), reader.get<Duration>(), reader.get<decltype(gbps)>(),
                       reader.get<std::uint8_t>() != 0};
  while (!reader.rest().empty()) {
    measured.findings.push_back({text(), reader.get<fabric::Severity>(), text(), text(), text()});
  }
  return measured;
}

Bytes pack_counters(const Counters& counters) {
  ByteWriter writer;
  for (const auto& [name, count] : counters) writer.put_text(name).put(count);
  return writer.take();
}

Counters unpack_counters(ByteView packed) {
  Counters counters;
  for (ByteReader reader(packed); !reader.rest().empty();) {
    const std::string name(reader.get_text());
    counters[name] = reader.get<std::uint64_t>();
  }
  return counters;
}

}  // namespace railmpi::cli::doctor
