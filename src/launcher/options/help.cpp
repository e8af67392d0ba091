#include "launcher/options/help.hpp"

#include "base/text.hpp"
#include "config/foreign_settings.hpp"
#include "launcher/options/table.hpp"

namespace railmpi::launcher {
namespace {

std::string describe_options(std::span<const Option> options) {
  constexpr std::size_t kColumn = 28;
  std::string text;
  for (const Option& option : options) {
    const std::vector<std::string> flags = option.flags();
    if (flags.empty() || option.kind == Option::Kind::kRefused) continue;
    std::string usage(trim(fmt::format("{} {}", join(flags, ", "), option.value_name)));
    if (usage.size() >= kColumn) usage += '\n' + std::string(kColumn + 2, ' ');
    text += fmt::format("  {:<{}} {}\n", usage, kColumn, option.help);
  }
  return text;
}

std::string code_cell(std::span<const std::string> names) {
  if (names.empty()) return "";
  std::string cell;
  for (const char c : fmt::format("`{}`", join(names, "`, `"))) {
    if (c == '|') cell += '\\';
    cell += c;
  }
  return cell;
}

std::string catalogue_row(const Option& option) {
  std::string meaning(option.help);
  if (option.kind == Option::Kind::kRefused) meaning = fmt::format("**Refused:** {}.", meaning);
  if (option.kind == Option::Kind::kNeedless) meaning.insert(0, "Needless. ");
  std::vector<std::string> value;
  if (!option.value_name.empty()) value.emplace_back(option.value_name);
  return fmt::format("| {} | {} | {} | {} | {} |\n", code_cell(option.flags()),
                     code_cell(option.variables()), code_cell(value), option.whose, meaning);
}

}  // namespace

std::string help_text() {
  const std::span<const Setting> settings = all_settings();
  std::string foreign;
  for (const OptionGroup& group : foreign_options()) foreign += describe_options(group.options);
  return fmt::format(
      "Usage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...\n"
      "Runs an MPI job: on this host, on others over ssh, or in a Slurm allocation.\n\n"
      "Options:\n{0}\n"
      "The options from {1} to {2} are variables too: {1} is {3}.\n\n"
      "Options of other launchers:\n{4}",
      describe_options(own_options()), settings.front().flag(), settings.back().flag(),
      settings.front().variable(), foreign);
}

std::string version_text(Family family) {
  return fmt::format(
      "mpiexec (RailMPI) " RAILMPI_VERSION "\nIt takes the options of {}.\n",
      family == Family::kHydra ? "HYDRA, the launcher of MPICH" : "mpirun (Open MPI) 4.1.4");
}

std::string catalogue_text() {
  std::string text =
      "# Options and variables of other launchers\n\n"
      "`mpiexec --catalogue` prints this page from the table by which it reads its command line.\n"
      "[migrating.md](migrating.md) explains the rules. `OMPI_MCA_NAME` may also be given as\n"
      "`PRTE_MCA_NAME` or `--mca NAME`, and `MV2_NAME` as `MVP_NAME`, except in the last table. A "
      "name\n"
      "that ends in `*` stands for all others that begin so. A refused option ends `mpiexec` with "
      "status\n"
      "2. A refused variable gets a warning, and the job runs. Those for logins and networks get "
      "none\n"
      "while the job stays on this host.\n";
  for (const OptionGroup& group : foreign_options()) {
    text += fmt::format(
        "\n## {}\n\n| Options | Variables | Value | From | In RailMPI |\n|---|---|---|---|---|\n",
        group.title);
    for (const Option& option : group.options) text += catalogue_row(option);
  }
  text +=
      "\n## Variables that the ranks read\n\n"
      "These hold under any launcher. Of several for one [setting](settings.md), the first "
      "wins.\n\n"
      "| Variable | Setting |\n|---|---|\n";
  for (const ForeignSetting& row : foreign_settings()) {
    text += fmt::format("| `{}` | `--{}` |\n", row.variable, row.setting);
  }
  return text;
}

}  // namespace railmpi::launcher
