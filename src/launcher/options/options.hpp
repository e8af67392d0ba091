// The tables of mpiexec's options.
#pragma once

#include <functional>

#include "launcher/options/command_line.hpp"

namespace railmpi::launcher {

struct Option {
  using Apply = std::function<void(CommandLine&, const std::string& value)>;

  // Its spellings, the usual one first.
  std::vector<std::string> flags;
  // Empty if it needs no value. Two words are taken as a pair, and joined by '='.
  std::string_view value_name;
  std::string_view help;
  Apply apply;

  bool takes_pair() const { return value_name.find(' ') != std::string_view::npos; }
};

// Those that describe a job, and one for each setting.
std::vector<Option> own_options();
// Those that scripts written for Open MPI's and MPICH's launchers use.
std::vector<Option> foreign_options();

// Does what one of the own options does.
void apply_own_option(CommandLine& line, std::string_view flag, const std::string& value);

}  // namespace railmpi::launcher
