// What a subcommand of `railmpi` is: its description, and a function to run.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.hpp"

namespace railmpi::cli {

// Exit statuses besides 0.
inline constexpr int kFoundFault = 1;
inline constexpr int kBadInput = 2;

struct Option {
  std::string_view flag;
  std::string_view value_name;  // empty for a switch
  std::string_view help;
};

inline constexpr Option kJsonOption{"--json", "", "Print JSON."};

struct Invocation {
  bool has(std::string_view flag) const { return values.contains(flag); }
  // The last that was given.
  std::optional<std::string> value(std::string_view flag) const {
    return has(flag) ? std::optional(values.at(flag).back()) : std::nullopt;
  }

  // The flags that were given, those of settings too, each with its values in order.
  std::map<std::string_view, std::vector<std::string>> values;
  std::vector<std::string> operands;
  Settings settings;
};

struct Command {
  std::string_view name;
  std::string_view summary;
  std::vector<Option> options{};
  // "FILE...", or empty if it takes none.
  std::string_view operands{};
  // It has a flag for each setting that ranks act on.
  bool takes_settings = false;
  // Its operands are a program and that program's arguments, which are passed on untouched.
  bool wraps_program = false;
  // Returns the exit status. An exception is shown as one line, and gives kBadInput.
  int (*run)(const Invocation&) = nullptr;
  // Instead of `run`.
  std::vector<Command> subcommands{};
};

// Parses `arguments`, runs the subcommand of `root` that they name, and returns the exit status.
int dispatch(const Command& root, std::vector<std::string> arguments);

// To standard output. Throws if that cannot be written.
void print(std::string_view text);

}  // namespace railmpi::cli
