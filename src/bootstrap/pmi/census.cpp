#include "bootstrap/pmi/census.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "bootstrap/this_host.hpp"

namespace railmpi::bootstrap {
namespace {

// The most CPUs that a rank can name.
constexpr std::size_t kMostCpus = 1 << 16;

// `length` numbers, each `step` above the one before it.
struct Run {
  int step = 0;
  int length = 0;
};

void put_runs(ByteWriter& writer, std::span<const int> numbers) {
  std::vector<Run> runs;
  int previous = 0;
  for (const int number : numbers) {
    const int step = number - std::exchange(previous, number);
    if (runs.empty() || runs.back().step != step) runs.push_back({step, 0});
    ++runs.back().length;
  }
  writer.put_raw(std::as_bytes(std::span(runs)));
}

// Reads to the end.
std::vector<int> get_runs(ByteReader& reader, std::size_t most) {
  std::vector<int> numbers;
  std::uint32_t number = 0;
  while (!reader.rest().empty()) {
    const auto run = reader.get<Run>();
    if (static_cast<std::size_t>(run.length) > most - numbers.size()) {
      fail(ErrorClass::kIntern, "a list from the launcher is too long");
    }
    for (int i = 0; i < run.length; ++i) numbers.push_back(static_cast<int>(number += run.step));
  }
  return numbers;
}

// Shared memory is handed over through a socket whose name belongs to the network namespace.
std::uint64_t this_machine() {
  std::string boot;
  std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), boot);
  struct stat network {};
  stat("/proc/self/ns/net", &network);
  return std::hash<std::string>()(boot) ^ network.st_ino;
}

}  // namespace

Whereabouts Whereabouts::of_this_process() {
  return {this_host_name(), this_machine(), allowed_cpus()};
}

Bytes Whereabouts::pack() const {
  ByteWriter writer;
  put_runs(writer.put_text(host_name).put(machine), cpus);
  return writer.take();
}

Whereabouts Whereabouts::unpack(ByteView packed) {
  ByteReader reader(packed);
  return {std::string(reader.get_text()), reader.get<std::uint64_t>(), get_runs(reader, kMostCpus)};
}

Bytes Census::pack() const {
  ByteWriter writer;
  writer.put(static_cast<std::uint32_t>(hosts.size()));
  for (const Host& host : hosts) writer.put_text(host.name).put(host.leader).put(host.cpus);
  put_runs(writer, host_of_rank);
  return writer.take();
}

Census Census::unpack(ByteView packed, int ranks) {
  ByteReader reader(packed);
  Census census;
  for (auto left = reader.get<std::uint32_t>(); left > 0; --left) {
    census.hosts.push_back({std::string(reader.get_text()), reader.get<int>(), reader.get<int>()});
  }
  census.host_of_rank = get_runs(reader, ranks);
  const auto is_host = [&](int host) { return host >= 0 && host < std::ssize(census.hosts); };
  if (std::ssize(census.host_of_rank) != ranks ||
      !std::ranges::all_of(census.host_of_rank, is_host)) {
    fail(ErrorClass::kIntern, "the list of the job's hosts does not fit its {} ranks", ranks);
  }
  return census;
}

void CensusTaker::add(const Whereabouts& rank) {
  const auto [entry, is_new] =
      seen_.try_emplace({rank.host_name, rank.machine}, Seen{static_cast<int>(seen_.size())});
  if (is_new)
    census_.hosts.push_back({rank.host_name, static_cast<int>(census_.host_of_rank.size())});
  Seen& seen = entry->second;
  seen.cpus.insert(rank.cpus.begin(), rank.cpus.end());
  census_.hosts[seen.host].cpus = static_cast<int>(seen.cpus.size());
  census_.host_of_rank.push_back(seen.host);
}

}  // namespace railmpi::bootstrap
