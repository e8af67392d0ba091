#include "inspect/rank_status.hpp"

namespace railmpi::inspect {
namespace {

template <Plain T>
void put_optional(ByteWriter& writer, const std::optional<T>& value) {
  writer.put<std::uint8_t>(value.has_value()).put(value.value_or(T{}));
}

template <Plain T>
std::optional<T> get_optional(ByteReader& reader) {
  const bool present = reader.get<std::uint8_t>() != 0;
  const T value = reader.get<T>();
  return present ? std::optional(value) : std::nullopt;
}

void put_operations(ByteWriter& writer, const std::vector<Operation>& operations) {
  writer.put<std::uint32_t>(operations.size());
  for (const Operation& operation : operations) {
    writer.put(operation.kind);
    put_optional(writer, operation.peer);
    put_optional(writer, operation.tag);
    writer.put(operation.size).put<std::uint8_t>(operation.in_collective);
    writer.put<std::uint8_t>(operation.moving).put_text(operation.communicator);
  }
}

std::vector<Operation> get_operations(ByteReader& reader) {
  std::vector<Operation> operations;
  for (auto left = reader.get<std::uint32_t>(); left > 0; --left) {
    operations.push_back({reader.get<Operation::Kind>(), get_optional<PeerName>(reader),
                          get_optional<int>(reader), reader.get<std::uint64_t>(),
                          reader.get<std::uint8_t>() != 0, reader.get<std::uint8_t>() != 0,
                          std::string(reader.get_text())});
    if (operations.back().kind > Operation::Kind::kUnreceived) fail("a rank's status is garbled");
  }
  return operations;
}

}  // namespace

Bytes RankStatus::pack() const {
  ByteWriter writer;
  writer.put(state).put(process).put_text(call).put<std::uint32_t>(blocked.size());
  for (const BlockedCall& each : blocked) {
    writer.put_text(each.call).put(each.serial).put(each.waited);
    put_operations(writer, each.operations);
  }
  writer.put(reliance).put<std::uint8_t>(threaded).put(unmatched_count);
  put_operations(writer, unmatched);
  writer.put_sized(std::as_bytes(std::span(relies_on)));
  writer.put_sized(std::as_bytes(std::span(undelivered)));
  return writer.take();
}

RankStatus RankStatus::unpack(ByteView packed) {
  ByteReader reader(packed);
  RankStatus status;
  status.state = reader.get<State>();
  if (status.state > State::kHostSilent) fail("a rank's status is garbled");
  status.process = reader.get<int>();
  status.call = reader.get_text();
  for (auto left = reader.get<std::uint32_t>(); left > 0; --left) {
    status.blocked.push_back({std::string(reader.get_text()), reader.get<std::uint64_t>(),
                              reader.get<Duration>(), get_operations(reader)});
  }
  status.reliance = reader.get<Reliance>();
  status.threaded = reader.get<std::uint8_t>() != 0;
  status.unmatched_count = reader.get<std::uint64_t>();
  status.unmatched = get_operations(reader);
  for (std::vector<PeerName>* peers : {&status.relies_on, &status.undelivered}) {
    for (ByteReader list(reader.get_sized()); !list.rest().empty();) {
      peers->push_back(list.get<PeerName>());
    }
  }
  return status;
}

}  // namespace railmpi::inspect
