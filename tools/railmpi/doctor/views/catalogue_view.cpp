#include "base/text.hpp"
#include "fabric/findings/meanings.hpp"
#include "railmpi/doctor/views/views.hpp"

namespace railmpi::cli::doctor {
namespace {

// A sentence for a table's cell. What is not in backquotes must not turn into emphasis.
std::string markdown_cell(std::string_view text) {
  std::string cell;
  bool in_code = false;
  for (const char c : text) {
    in_code ^= c == '`';
    if (c == '|' || (!in_code && (c == '*' || c == '<'))) cell += '\\';
    cell += c;
  }
  return to_upper(cell.substr(0, 1)) + cell.substr(1) + '.';
}

}  // namespace

std::string catalogue_as_markdown() {
  std::multimap<std::string_view, fabric::Cause> by_code;
  for (const fabric::Cause cause : fabric::all_causes()) by_code.emplace(code_of(cause), cause);
  std::string text =
      "## Findings\n\n"
      "Jobs, `railmpi doctor`, `railmpi plan` and `railmpi fabric` share these codes. One code may "
      "have\nseveral causes. This section is the output of `railmpi doctor --catalogue`.\n\n"
      "| Code | Cause | Fix |\n|---|---|---|\n";
  for (const auto& [code, cause] : by_code) {
    text += fmt::format("| `{}` | {} | {} |\n", code, markdown_cell(meaning_of(cause)),
                        markdown_cell(fix_for(cause)));
  }
  return text;
}

}  // namespace railmpi::cli::doctor
