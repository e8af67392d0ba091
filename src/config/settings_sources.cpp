// Where settings come from, and which source wins.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/text.hpp"
#include "config/config_file.hpp"
#include "config/foreign_settings.hpp"
#include "config/settings.hpp"

namespace railmpi {
namespace {

// Names after the prefix that are not settings: those that mpiexec sets, those of the compiler
// wrappers and the tests, and those that environment modules give to any package.
bool is_reserved(std::string_view name) {
  constexpr auto kReserved = std::to_array<std::string_view>(
      {"RANK", "SIZE", "LOCAL_RANK", "AGENT", "SYSTEM_CONFIG", "CC", "CXX", "FC", "ABI", "ROOT",
       "HOME", "DIR", "PREFIX", "PATH", "BIN", "LIB", "INCLUDE", "VERSION"});
  return name.starts_with("TEST_") ||
         std::find(kReserved.begin(), kReserved.end(), name) != kReserved.end();
}

Settings effect_of(const SettingChoice& choice) {
  Settings settings;
  choice.setting->apply(settings, choice.value, choice.source);
  return settings;
}

// They fill in for our own variables. UCX reads its variables itself when it is the transport.
void adopt_foreign_variables(Settings& settings) {
  if (settings.direct_transport == "ucx") return;
  const auto look_up = [](const std::string& name) -> std::string_view {
    const char* value = std::getenv(name.c_str());
    return value == nullptr ? "" : value;
  };
  for (SettingChoice& foreign : foreign_choices(look_up)) {
    const auto overrules = [&](const SettingChoice& own) {
      return own.layer > foreign.layer &&
             (own.setting == foreign.setting || own.setting->rival == foreign.setting->name);
    };
    if (std::ranges::none_of(settings.choices, overrules)) settings.choose(std::move(foreign));
  }
}

}  // namespace

Settings Settings::from_environment() {
  Settings settings;
  for (SettingChoice& choice : read_config_files()) settings.choose(std::move(choice));
  for (const Setting& setting : all_settings()) {
    const std::string variable = setting.variable();
    const char* value = std::getenv(variable.c_str());
    if (value == nullptr || *value == '\0') continue;
    settings.choose({&setting, value, SettingChoice::Layer::kVariable, variable});
  }
  adopt_foreign_variables(settings);
  return settings;
}

void Settings::choose(SettingChoice choice) {
  choice.setting->apply(*this, choice.value, choice.source);
  const auto replaced = std::ranges::find_if(choices, [&](const SettingChoice& earlier) {
    return earlier.setting == choice.setting || earlier.setting->name == choice.setting->rival;
  });
  if (replaced == choices.end()) return choices.push_back(std::move(choice));
  if (choice.setting->accumulates) {
    choice.value = fmt::format("{},{}", replaced->value, choice.value);
    *replaced = std::move(choice);
    return;
  }
  // A flag may be repeated, as scripts do that add to a command line.
  if (replaced->layer == choice.layer && replaced->source != choice.source &&
      effect_of(*replaced) != effect_of(choice)) {
    fail(ErrorClass::kArg, "{} for {} contradicts {} for {}; keep one of them",
         in_quotes(choice.value), choice.source, in_quotes(replaced->value), replaced->source);
  }
  *replaced = std::move(choice);
}

const SettingChoice* Settings::choice_for(const Setting& setting) const {
  const auto found = std::ranges::find(choices, &setting, &SettingChoice::setting);
  return found == choices.end() ? nullptr : &*found;
}

std::vector<std::string> check_variable_names() {
  std::vector<std::string> known;
  known.reserve(all_settings().size());
  for (const Setting& setting : all_settings()) {
    known.push_back(setting.variable().substr(kVariablePrefix.size()));
  }
  std::vector<std::string> warnings;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    if (!assignment.starts_with(kVariablePrefix)) continue;
    const std::string_view variable = assignment.substr(0, assignment.find('='));
    const std::string_view name = variable.substr(kVariablePrefix.size());
    if (is_reserved(name) || std::find(known.begin(), known.end(), name) != known.end()) continue;
    if (const auto nearest = nearest_name(name, known)) {
      fail(ErrorClass::kArg, "unknown setting {}; did you mean {}{}?", printable(variable),
           kVariablePrefix, *nearest);
    }
    warnings.push_back(fmt::format("ignoring {}, which is not a setting; mpiexec --help lists them",
                                   printable(variable)));
  }
  return warnings;
}

}  // namespace railmpi
