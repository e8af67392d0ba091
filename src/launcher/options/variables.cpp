#include "launcher/options/variables.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "config/foreign_settings.hpp"
#include "launcher/options/effects.hpp"
#include "launcher/options/table.hpp"

namespace railmpi::launcher {
namespace {

struct ForeignVariable {
  std::string name;
  std::string value;
};

// As the table has it. Empty if no row could.
std::string name_in_table(std::string_view name) {
  if (name.starts_with("PRTE_MCA_")) return fmt::format("OMPI{}", name.substr(4));
  if (name.starts_with("MVP_")) return fmt::format("MV2{}", name.substr(3));
  for (const std::string_view start : {"OMPI_MCA_", "HYDRA_", "I_MPI_", "MPI", "MV2_", "FI_"}) {
    if (name.starts_with(start)) return std::string(name);
  }
  return "";
}

struct VariableRow {
  const OptionGroup* group;
  const Option* option;
};

// A site may have set it for every job, and for a release of its MPI that knows more values.
void apply_or_ignore(Request& request, const Option& option, const std::string& value) {
  Request before = request;
  try {
    apply_option(request, option, value);
  } catch (const Error& error) {
    request = std::move(before);
    request.remark(fmt::format(
        "ignored, since {}{}",
        error.error_class() == effect::kUnsupported ? "" : "it is not understood: ", error.what()));
  }
}

void apply_variable(Request& request, VariableRow row, const ForeignVariable& variable) {
  const Option& option = *row.option;
  request.name = variable.name;
  if (option.kind == Option::Kind::kNeedless) return;
  request.handled_variables.push_back(variable.name);
  request.is_for_other_hosts = request.is_inherited() && row.group->is_for_other_hosts;
  if (option.kind == Option::Kind::kRefused) {
    request.remark(fmt::format("ignored, since {}", option.help));
  } else {
    (request.is_inherited() ? apply_or_ignore : apply_option)(request, option, variable.value);
  }
  request.is_for_other_hosts = false;
}

}  // namespace

void apply_variables(Request& request, std::span<const std::string> assignments) {
  std::map<std::string, ForeignVariable> pending;
  for (const std::string& assignment : assignments) {
    const std::string name = assignment.substr(0, assignment.find('='));
    if (std::string key = name_in_table(name); !key.empty()) {
      pending[std::move(key)] = {name, assignment.substr(name.size() + 1)};
    }
  }
  std::erase_if(pending, [](const auto& entry) { return trim(entry.second.value).empty(); });
  if (pending.empty()) return;

  std::vector<std::pair<std::string, VariableRow>> starts;
  for (const OptionGroup& group : foreign_options()) {
    for (const Option& option : group.options) {
      for (const std::string& name : option.variables()) {
        const VariableRow row{&group, &option};
        if (name.ends_with('*')) starts.emplace_back(name.substr(0, name.size() - 1), row);
        if (const auto found = pending.extract(name)) apply_variable(request, row, found.mapped());
      }
    }
  }
  for (const auto& [key, variable] : pending) {
    const auto row = std::ranges::find_if(
        starts, [&name = key](const auto& start) { return name.starts_with(start.first); });
    if (row != starts.end()) apply_variable(request, row->second, variable);
  }
}

void review_mca_parameters(Request& request) {
  Environment given;
  given.set("OMPI_MCA_pml", request.environment.get("OMPI_MCA_pml"));
  given.set_all(request.line.rank_variables);
  std::vector<std::string>& handled = request.handled_variables;
  Settings trial;
  for (const SettingChoice& choice :
       foreign_choices([&](const std::string& name) { return given.get(name); })) {
    trial.choose(choice);
    handled.push_back(choice.source.substr(0, choice.source.find('=')));
    // The pml decides what a btl list means.
    if (handled.back() == "OMPI_MCA_btl") handled.emplace_back("OMPI_MCA_pml");
  }
  std::vector<std::string> unused = request.mca_parameters;
  std::erase_if(unused, [&](const std::string& parameter) {
    const std::string name = parameter.substr(0, parameter.find('='));
    return std::ranges::count(handled, fmt::format("{}{}", kMcaPrefix, name)) != 0;
  });
  if (unused.empty()) return;
  request.line.remarks.push_back(fmt::format(
      "ignoring --mca parameters that change nothing here: {}", printable(join(unused, " "))));
}

}  // namespace railmpi::launcher
