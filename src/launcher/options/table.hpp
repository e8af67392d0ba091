// Every option of mpiexec, and every variable of another launcher that it reads. The parser, --help
// and docs/options.md are all made from it.
#pragma once

#include "launcher/options/request.hpp"

namespace railmpi::launcher {

struct Option {
  enum class Kind : std::uint8_t {
    kObeyed,
    // It is applied as soon as it is read, since it may set variables that other rows look at.
    kImmediate,
    // Its value names a file of programs, or one of parameters, which the parser reads.
    kProgramFile,
    kParameterFile,
    // RailMPI needs no telling, or lacks what it would steer.
    kNeedless,
    // `help` says what to use instead. A variable gets a warning, and does not end the job.
    kRefused,
  };
  using Apply = void (*)(Request&, const std::string& value);

  // Empty for our own.
  std::string_view whose;
  // With spaces between them: flags, the usual one first, and variables. A variable that ends in
  // '*' stands for all that begin so and have no row of their own.
  std::string_view names;
  // Empty for a switch. Two words are taken as a pair, and joined by '='.
  std::string_view value_name;
  std::string_view help;
  Kind kind = Kind::kNeedless;
  Apply apply = nullptr;

  std::vector<std::string> flags() const;
  std::vector<std::string> variables() const;
  bool takes_pair() const { return value_name.find(' ') != std::string_view::npos; }
};

struct OptionGroup {
  std::string_view title;
  std::span<const Option> options;
  // They change nothing in a job that stays on this host.
  bool is_for_other_hosts = false;
};

// Those that describe a job, and one for each setting.
std::span<const Option> own_options();
// Variables are applied in this order, so a later one wins.
std::span<const OptionGroup> foreign_options();

// One dash is as good as two, since the MPI standard writes -host and -wdir.
const Option* find_flag(std::span<const Option> options, std::string_view word);
// A foreign option may take more values than our own of the same name, and so comes first.
const Option* find_flag(std::string_view word);

// Throws if the value is bad. A switch that is off does nothing.
void apply_option(Request& request, const Option& option, const std::string& value);

}  // namespace railmpi::launcher
