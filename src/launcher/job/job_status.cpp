#include "launcher/job/job_status.hpp"

#include "bootstrap/agent/protocol.hpp"

namespace railmpi::launcher {

Bytes JobStatus::pack() const {
  ByteWriter writer;
  writer.put(bootstrap::kLaunchVersion).put(process).put(age).put_sized(traffic.pack());
  bootstrap::put_texts(writer, command);
  bootstrap::put_texts(writer, hosts);
  writer.put<std::uint32_t>(ranks.size());
  for (const auto& [rank, status] : ranks) {
    writer.put(rank).put_text(host_of_rank.at(rank)).put_sized(status.pack());
  }
  writer.put<std::uint32_t>(deadlocks.size());
  for (const Deadlock& deadlock : deadlocks) {
    writer.put<std::uint8_t>(deadlock.is_cycle).put<std::uint8_t>(deadlock.certain);
    writer.put_sized(std::as_bytes(std::span(deadlock.ranks)));
  }
  return writer.take();
}

JobStatus JobStatus::unpack(ByteView packed) {
  ByteReader reader(packed);
  if (reader.get<std::uint32_t>() != bootstrap::kLaunchVersion) {
    fail("it runs another version of RailMPI than {}", RAILMPI_VERSION);
  }
  JobStatus job;
  job.process = reader.get<int>();
  job.age = reader.get<Duration>();
  job.traffic.add_packed(reader.get_sized());
  job.command = bootstrap::get_texts(reader);
  job.hosts = bootstrap::get_texts(reader);
  for (auto left = reader.get<std::uint32_t>(); left > 0; --left) {
    const int rank = reader.get<int>();
    job.host_of_rank[rank] = reader.get_text();
    job.ranks[rank] = bootstrap::RankStatus::unpack(reader.get_sized());
  }
  for (auto left = reader.get<std::uint32_t>(); left > 0; --left) {
    Deadlock& deadlock = job.deadlocks.emplace_back();
    deadlock.is_cycle = reader.get<std::uint8_t>() != 0;
    deadlock.certain = reader.get<std::uint8_t>() != 0;
    for (ByteReader ranks(reader.get_sized()); !ranks.rest().empty();) {
      deadlock.ranks.push_back(ranks.get<int>());
    }
  }
  return job;
}

}  // namespace railmpi::launcher
