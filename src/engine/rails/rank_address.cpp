#include "engine/rails/rank_address.hpp"

#include "transport/rails.hpp"

namespace railmpi::engine {

Bytes RankAddress::encode() const {
  ByteWriter writer;
  writer.put(transport::kWireVersion).put(doorbell);
  writer.put_sized(rdma).put_sized(tcp).put_text(rdma_problem);
  return writer.put(place).put(near_ports).put(multicast).take();
}

RankAddress RankAddress::decode(ByteView bytes) {
  ByteReader reader(bytes);
  if (const auto version = reader.get<std::uint16_t>(); version != transport::kWireVersion) {
    fail("the ranks run different releases of RailMPI: wire versions {} and {}", version,
         transport::kWireVersion);
  }
  const auto next_address = [&] {
    const ByteView address = reader.get_sized();
    return Bytes(address.begin(), address.end());
  };
  return {.doorbell = reader.get<transport::shm::Doorbell::Address>(),
          .rdma = next_address(),
          .tcp = next_address(),
          .rdma_problem = std::string(reader.get_text()),
          .place = reader.get<std::uint16_t>(),
          .near_ports = reader.get<std::uint32_t>(),
          .multicast = reader.get<MulticastMode>()};
}

}  // namespace railmpi::engine
