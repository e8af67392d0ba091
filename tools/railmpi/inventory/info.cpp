#include "railmpi/inventory/info.hpp"

#include <nlohmann/json.hpp>

#include "base/table.hpp"
#include "base/text.hpp"
#include "bootstrap/this_host.hpp"
#include "config/config_file.hpp"
#include "railmpi/findings.hpp"
#include "railmpi/inventory/inventory_text.hpp"

namespace railmpi::cli {
namespace {

constexpr Option kSettingsOption{"--settings", "",
                                 "List each setting, its value and its source instead."};

constexpr Option kTunablesOption{"--tunables", "",
                                 "List each tunable, its value and its range instead."};

// Its name, its value and where that came from.
TableRow setting_row(const Setting& setting, const Settings& settings) {
  const std::string name(setting.name);
  if (const SettingChoice* choice = settings.choice_for(setting))
    return {name, choice->value, choice->source};
  const Setting* rival = find_setting(setting.rival);
  const SettingChoice* choice = rival != nullptr ? settings.choice_for(*rival) : nullptr;
  if (choice == nullptr) return {name, std::string(setting.default_text), "default"};
  return {name, fmt::format("see {}", rival->name), choice->source};
}

std::string settings_text(const Settings& settings) {
  std::vector<TableRow> rows{{"setting", "value", "source"}};
  for (const Setting& setting : all_settings()) {
    for (std::string& cell : rows.emplace_back(setting_row(setting, settings))) {
      cell = cell.empty() ? "-" : printable(cell);
    }
  }
  std::string text = tabulate(rows) + "\nConfig files, the weaker first:\n";
  for (const ConfigFile& file : config_files()) {
    text += fmt::format("  {}{}\n", printable(file.path), file.present ? "" : " (absent)");
  }
  return text;
}

std::string settings_json(const Settings& settings) {
  Json json;
  json["format"] = 1;
  for (const Setting& setting : all_settings()) {
    const TableRow row = setting_row(setting, settings);
    Json& entry = json["settings"].emplace_back();
    entry["name"] = row[0];
    entry["value"] = row[1];
    entry["source"] = row[2];
  }
  for (const ConfigFile& file : config_files()) {
    Json& entry = json["config_files"].emplace_back();
    entry["path"] = file.path;
    entry["present"] = file.present;
  }
  return json_text(json) + '\n';
}

std::string tunables_text(const Tunables& tunables) {
  std::vector<TableRow> rows{{"tunable", "value", "range", "meaning"}};
  for (const Tunable& tunable : all_tunables()) {
    const std::string value = tunable.value_in(tunables);
    const std::string usual = tunable.value_in(kDefaultTunables);
    rows.push_back(
        {fmt::format("{}{}", tunable.name, tunable.scope == Tunable::Scope::kJob ? " *" : ""),
         value == usual ? value : fmt::format("{} (default {})", value, usual),
         std::string(tunable.range), std::string(tunable.help)});
  }
  return tabulate(rows) +
         "\nSet one with --tune NAME=VALUE. Those with * must be the same at every rank.\n"
         "Names and defaults may change between releases.\n";
}

std::string tunables_json(const Tunables& tunables) {
  Json json;
  json["format"] = 1;
  for (const Tunable& tunable : all_tunables()) {
    Json& entry = json["tunables"].emplace_back();
    entry["name"] = tunable.name;
    entry["value"] = tunable.value_in(tunables);
    entry["default"] = tunable.value_in(kDefaultTunables);
    entry["range"] = tunable.range;
    entry["scope"] = tunable.scope == Tunable::Scope::kJob ? "job" : "rank";
    entry["meaning"] = tunable.help;
  }
  return json_text(json) + '\n';
}

int run_info(const Invocation& given) {
  const bool json = given.has(kJsonOption.flag);
  if (given.has(kSettingsOption.flag)) {
    print(json ? settings_json(given.settings) : settings_text(given.settings));
    return 0;
  }
  if (given.has(kTunablesOption.flag)) {
    const Tunables& tunables = given.settings.tunables;
    print(json ? tunables_json(tunables) : tunables_text(tunables));
    return 0;
  }
  fabric::Inventory host = fabric::take_inventory(bootstrap::this_host_name());
  if (given.settings.path != PathChoices{}) host.choices = given.settings.path;
  const fabric::Offer offer = fabric::make_offer(host, given.settings);
  print(json ? to_json(host) : inventory_text(offer));
  return offer.refusal && !json ? kFoundFault : 0;
}

}  // namespace

Command info_command() {
  return {.name = "info",
          .summary = "Show this host's RDMA ports, addresses and routes.",
          .options = {kJsonOption, kSettingsOption, kTunablesOption},
          .takes_settings = true,
          .run = run_info};
}

}  // namespace railmpi::cli
