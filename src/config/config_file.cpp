#include "config/config_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/system/installation.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace railmpi {
namespace {

constexpr std::size_t kLargestConfigFile = 256 * kKiB;
constexpr std::string_view kConfigFormat = "1";

std::string_view variable_or_empty(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// The flag and the variable are as good as the name, since that is what people have at hand.
std::string name_in(std::string_view key) {
  std::string name = to_lower(key);
  std::ranges::replace(name, '_', '-');
  for (const std::string_view prefix : {"--", "railmpi-"}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  return name;
}

const Setting& setting_called(const std::string& name) {
  if (const Setting* setting = find_setting(name)) return *setting;
  std::vector<std::string> names;
  for (const Setting& setting : all_settings()) names.emplace_back(setting.name);
  const std::string hint = suggestion(name, names);
  fail("unknown setting {}{}", in_quotes(name),
       hint.empty() ? "; a line is KEY = VALUE, and `railmpi info --settings` lists the keys"
                    : hint);
}

// Less a comment after it, and quotes around the whole of it.
std::string_view bare_value(std::string_view text) {
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (quote != 0) {
      if (text[i] == quote) quote = 0;
    } else if (text[i] == '"' || text[i] == '\'') {
      quote = text[i];
    } else if (text[i] == '#' && (i == 0 || text[i - 1] == ' ' || text[i - 1] == '\t')) {
      text = trim(text.substr(0, i));
    }
  }
  if (quote != 0) fail("a quote is not closed");
  const bool quoted = text.find_first_of("\"'") == 0 && text.find(text[0], 1) == text.size() - 1;
  return quoted ? text.substr(1, text.size() - 2) : text;
}

// Nothing for a line that sets nothing.
std::optional<SettingChoice> parse_config_line(std::string_view line) {
  if (line.starts_with(';')) return std::nullopt;
  if (line.starts_with("export ")) line = trim(line.substr(line.find(' ')));
  const std::string_view key = line.substr(0, line.find_first_of("=: \t"));
  std::string_view rest = trim(line.substr(key.size()));
  const bool assigns = rest.starts_with('=') || (rest.starts_with(':') && !rest.starts_with("::"));
  const std::string_view value = bare_value(assigns ? trim(rest.substr(1)) : rest);

  const std::string name = name_in(key);
  if (name == "format") {
    if (value == kConfigFormat) return std::nullopt;
    fail("the file is in format {}, and this version reads format {}", in_quotes(value),
         kConfigFormat);
  }
  const Setting& setting = setting_called(name);
  if (!value.empty()) return SettingChoice{&setting, std::string(value), {}, {}};
  if (assigns) return std::nullopt;
  if (!setting.value_name.empty())
    fail("{} needs a value: {} = {}", name, name, setting.value_name);
  return SettingChoice{&setting, "on", {}, {}};
}

void add_choices(const ConfigFile& file, std::vector<SettingChoice>& choices) {
  const std::string text = read_text_file(file.path, "config file", kLargestConfigFile);
  for_each_line(text, file.path, [&](std::string_view line, int number) {
    if (const std::optional<SettingChoice> choice = parse_config_line(line)) {
      choices.push_back({choice->setting, choice->value, file.layer,
                         fmt::format("{}:{}", printable(file.path), number)});
    }
  });
}

}  // namespace

std::vector<ConfigFile> config_files() {
  // A folder that cannot be entered, such as another user's home after sudo, holds no file.
  const auto if_there = [](std::string path, SettingChoice::Layer layer) {
    const bool present = access(path.c_str(), F_OK) == 0;
    return ConfigFile{std::move(path), layer, present};
  };
  const std::string named(variable_or_empty("RAILMPI_SYSTEM_CONFIG"));
  std::vector files{named.empty() ? if_there("/etc/railmpi.conf", SettingChoice::Layer::kSystemFile)
                                  : ConfigFile{named, SettingChoice::Layer::kSystemFile, true}};
  if (const std::filesystem::path prefix = installation_prefix(); !prefix.empty()) {
    files.push_back(if_there(prefix / "etc/railmpi.conf", SettingChoice::Layer::kInstallationFile));
  }

  std::string folder(variable_or_empty("XDG_CONFIG_HOME"));
  const std::string_view home = variable_or_empty("HOME");
  if (!folder.starts_with('/')) folder = home.empty() ? "" : fmt::format("{}/.config", home);
  if (!folder.empty())
    files.push_back(if_there(folder + "/railmpi.conf", SettingChoice::Layer::kUserFile));
  return files;
}

std::vector<SettingChoice> read_config_files() {
  std::vector<SettingChoice> choices;
  for (const ConfigFile& file : config_files()) {
    if (file.present) add_choices(file, choices);
  }
  return choices;
}

}  // namespace railmpi
