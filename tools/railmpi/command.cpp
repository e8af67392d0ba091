// The only user of CLI11, which is slow to compile.
#include "railmpi/command.hpp"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <list>

#include "base/log.hpp"
#include "base/text.hpp"
#include "bootstrap/io.hpp"

namespace railmpi::cli {
namespace {

// A command as CLI11 knows it. Unknown words are let through, so that we can suggest the nearest.
class CommandParser {
 public:
  CommandParser(const Command& command, CLI::App& app) : command_(command), app_(app) {
    app.allow_extras();
    for (const Option& option : command.options) add(option);
    if (command.takes_settings) add_settings();
    if (!command.operands.empty()) app.add_option(std::string(command.operands), operands_);
    for (const Command& child : command.subcommands) {
      children_.emplace_back(
          child, *app.add_subcommand(std::string(child.name), std::string(child.summary)));
    }
    app.require_subcommand(0, 1);
  }

  // Takes a wrapped program's words off the end, since CLI11 would read meanings into them.
  void take_program(std::vector<std::string>& words, std::size_t first = 0) {
    for (CommandParser& child : children_) {
      if (first < words.size() && words[first] == child.command_.name) {
        return child.take_program(words, first + 1);
      }
    }
    if (!command_.wraps_program) return;
    while (first < words.size() && words[first].starts_with('-') && words[first] != "--") {
      const auto flag = flags_.find(words[first++]);
      if (flag != flags_.end() && flag->second->get_items_expected_min() > 0) ++first;
    }
    if (first >= words.size()) return;
    operands_.assign(words.begin() + first + (words[first] == "--" ? 1 : 0), words.end());
    words.resize(first);
  }

  int run() const {
    refuse_unknown_words();
    for (const CommandParser& child : children_) {
      if (child.app_.parsed()) return child.run();
    }
    if (command_.run != nullptr) return command_.run(invocation());
    print(app_.help());
    return kBadInput;
  }

 private:
  CLI::Option& add(const Option& option) {
    const std::string flag(option.flag);
    const std::string help(option.help);
    CLI::Option* added =
        option.value_name.empty()
            ? app_.add_flag(flag, help)
            : app_.add_option(flag, help)->type_name(std::string(option.value_name));
    flags_[option.flag] = added->take_all();
    return *added;
  }

  void add_settings() {
    for (const Setting& setting : all_settings()) {
      if (setting.reader != Setting::Reader::kRanks) continue;
      add({setting_flags_.emplace_back(setting.flag()), setting.value_name, setting.help})
          .group("Settings");
    }
  }

  void refuse_unknown_words() const {
    std::vector<std::string> unknown = app_.remaining();
    std::erase(unknown, "--");
    if (unknown.empty()) return;
    const std::string& word = unknown.front();
    std::vector<std::string> names;
    for (const auto& [flag, option] : flags_) names.emplace_back(flag);
    for (const Command& child : command_.subcommands) names.emplace_back(child.name);
    const std::string_view kind =
        word.starts_with('-') ? "option" : (children_.empty() ? "argument" : "command");
    fail("unknown {} {}{}", kind, in_quotes(word),
         suggestion(word.substr(0, word.find('=')), names));
  }

  Invocation invocation() const {
    Invocation given{{}, operands_, Settings::from_environment()};
    for (const auto& [flag, option] : flags_) {
      if (option->count() != 0) given.values[flag] = option->results();
    }
    if (!command_.takes_settings) return given;
    for (const std::string& warning : check_variable_names()) log_line(warning);
    for (const Setting& setting : all_settings()) {
      const auto values = given.values.find(setting.flag());
      if (values == given.values.end() || setting.reader != Setting::Reader::kRanks) continue;
      for (const std::string& value : values->second) {
        given.settings.choose({&setting, value, SettingChoice::Layer::kFlag, setting.flag()});
      }
    }
    // A direct transport finds its own paths. The tools look at TCP, which it needs at worst.
    given.settings.allow_tcp |= !given.settings.direct_transport.empty();
    return given;
  }

  const Command& command_;
  CLI::App& app_;
  std::list<std::string> setting_flags_;
  std::map<std::string_view, const CLI::Option*> flags_;
  std::vector<std::string> operands_;
  std::list<CommandParser> children_;
};

}  // namespace

int dispatch(const Command& root, std::vector<std::string> arguments) {
  CLI::App app(std::string(root.summary), std::string(root.name));
  try {
    app.set_version_flag("--version", "railmpi (RailMPI) " RAILMPI_VERSION);
    CommandParser parser(root, app);
    parser.take_program(arguments);
    std::ranges::reverse(arguments);
    app.parse(arguments);
    return parser.run();
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const std::exception& error) {
    log_line(printable(error.what()));
    return kBadInput;
  }
}

void print(std::string_view text) {
  if (!bootstrap::write_all(STDOUT_FILENO, text_bytes(text))) fail_errno("cannot write the output");
}

}  // namespace railmpi::cli
