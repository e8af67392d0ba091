// Where the ranks' output goes, and what stands before its lines.
#pragma once

#include <array>
#include <ctime>
#include <string>
#include <string_view>

namespace railmpi::launcher {

// Each text is a pattern for fill_pattern().
struct OutputChoices {
  std::string prefix;
  // For standard output and error. A stream without a file goes to mpiexec's own.
  std::array<std::string, 2> files;
  // A stream with a file goes to mpiexec's own too.
  bool copies = false;
  // Every rank has its files, even if it writes nothing.
  bool makes_all_files = false;
  // The ranks' standard error counts as their standard output.
  bool merges = false;
  bool shows_exit_codes = false;
};

// The rank that wrote something.
struct Writer {
  int rank = 0;
  int job_size = 1;
  // 0, or the number of a spawned job.
  int job = 0;
  // It goes on counting in spawned jobs.
  int tag = 0;
  int host = 0;
  std::string_view host_name{};
};

// Replaces %r (rank), %R (rank, padded with zeros), %n (tag), %g (job), %j (job + 1), %p (host's
// number), %h (host), %s (stdout or stderr), %t (seconds), %T (date) and %%. Throws on another.
std::string fill_pattern(std::string_view pattern, const Writer& writer, bool is_error,
                         std::time_t time);

// A pattern that gives `text`.
std::string literal_pattern(std::string_view text);

}  // namespace railmpi::launcher
