// What a Launch comes to on one host: each rank's program, directory, environment and CPUs.
#pragma once

#include <map>

#include "launcher/environment.hpp"
#include "launcher/process.hpp"
#include "launcher/protocol.hpp"

namespace railmpi::launcher {

class RankCommands {
 public:
  // Throws if any of the ranks could not start, so that then none does.
  RankCommands(const Launch& launch, int host, SendEvent send);

  const std::vector<int>& ranks() const { return ranks_; }
  // Its program is not linked with MPI, and may start one that is in an environment of its own.
  bool is_wrapper(int rank) const { return programs_.at(launch_.app_of(rank)).is_wrapper; }
  // All but the descriptors and limits.
  Command command(std::size_t local_rank, std::string_view ticket) const;

 private:
  struct Program {
    std::string path;
    std::string directory;
    Environment environment;
    Pinning pinning{};
    bool is_wrapper = false;
  };

  Program prepare(const App& app) const;
  std::string choose_directory(const App& app) const;
  void bind();
  void bind_as_rank_file_says();
  void report_cpus() const;
  void notify(std::string_view code, std::string_view line) const;

  const Launch& launch_;
  SendEvent send_;
  int host_;
  std::string host_name_;
  int job_size_;
  std::vector<int> ranks_;
  std::map<int, Program> programs_;
  // An empty set leaves its rank unbound.
  std::vector<std::vector<int>> cpus_of_rank_;
};

}  // namespace railmpi::launcher
