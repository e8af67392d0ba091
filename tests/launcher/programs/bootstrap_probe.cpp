// A rank that uses the bootstrap layer alone, and prints what it learns.

#include "base/system/system_loop.hpp"
#include "bootstrap/bootstrap.hpp"

int main(int argc, char** /*argv*/) {
  using namespace railmpi;
  SystemLoop loop;
  const auto launcher = bootstrap::join(loop, Settings::from_environment());
  const bootstrap::Job& job = launcher->job();
  const auto rank = static_cast<int>(job.self.rank);

  const std::string endpoint_address = fmt::format("r{}", rank);
  const std::string host_inventory = rank == job.local_ranks.front() ? "h" + endpoint_address : "";
  launcher->exchange(text_bytes(endpoint_address), text_bytes(host_inventory));
  std::string addresses;
  for (int peer = 0; peer < job.size; ++peer) {
    addresses += fmt::format(" {}/{}", bytes_text(launcher->rank_address(peer)),
                             bytes_text(launcher->host_inventory(launcher->host_of(peer))));
  }
  fmt::print("rank={} size={} app={} universe={} host={} local={} cpus={} cards:{}\n", rank,
             job.size, job.app_number, job.universe_size, job.host_names[launcher->host_of(rank)],
             job.local_ranks.size(), job.local_cpus, addresses);

  if (argc > 1) {
    for (const char* code : {"first", "second", "first"}) {
      launcher->warn({code, fabric::Severity::kWarning, "", fmt::format("the {} one", code), ""});
    }
  }
  for (int barrier = 0; barrier < 3; ++barrier) {
    launcher->enter_barrier();
    while (launcher->in_barrier()) loop.dispatch(kForever);
  }
  launcher->finalize({{"tcp", "eth0", "IPv4", 0, 1000, 10}});
}
