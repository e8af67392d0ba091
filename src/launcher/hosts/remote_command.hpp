// The command that starts a process on another host. A batch system's own command keeps the process
// within the job's limits and accounts, which ssh does not.
#pragma once

#include "base/bytes.hpp"
#include "launcher/environment.hpp"
#include "launcher/hosts/hosts.hpp"

namespace railmpi::launcher {

struct RemoteCommand {
  // With kFork, every host is this one.
  enum class Kind : std::uint8_t { kSsh, kFork, kQrsh, kBlaunch, kTmrsh, kPbsdsh };

  Kind kind = Kind::kSsh;
  // What goes before the host.
  std::vector<std::string> words;
  // ssh's words, for a host on which the batch system refuses. Empty if the user chose the command.
  std::vector<std::string> fallback{};

  // Those that start a program on `host`. Its own words are to follow.
  std::vector<std::string> words_for(const Host& host) const;
  bool uses_shell() const {
    return kind == Kind::kSsh || kind == Kind::kQrsh || kind == Kind::kBlaunch;
  }
  // PBS connects a task to the job's output and to no input. LSF does not promise to pass bytes on
  // unchanged and at once.
  bool passes_streams() const { return kind <= Kind::kQrsh; }

  void put(ByteWriter& writer) const;
  static RemoteCommand get(ByteReader& reader);
};

// What the user has asked for.
struct RemoteChoice {
  // Empty, or "ssh", "slurm", "pbs", "lsf", "sge" or "fork".
  std::string_view launcher;
  // ssh's words, or those of the command that the user has named.
  std::vector<std::string> command;
  bool has_own_command = false;

  bool allows_srun() const;
};

// Throws if a batch system was asked for and is needed, but this is none of its jobs.
RemoteCommand choose_remote_command(const Environment& environment, const RemoteChoice& choice,
                                    bool has_other_hosts);

// PBS counts a job's processes by their sessions, so an agent that leads a new one is attached.
void attach_to_pbs_job(pid_t agent);

}  // namespace railmpi::launcher
