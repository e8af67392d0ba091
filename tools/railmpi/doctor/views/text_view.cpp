#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "railmpi/doctor/views/views.hpp"

namespace railmpi::cli::doctor {
namespace {

constexpr std::size_t kLineWidth = 100;
constexpr std::size_t kMostHostsWithFigures = 6;
constexpr std::size_t kMostHostsInMatrix = 64;
constexpr std::size_t kMostPathRows = 12;
constexpr std::size_t kMostMessages = 4;

// The terminal's codes.
enum class Ink : std::uint8_t { kBold = 1, kRed = 31, kGreen = 32, kYellow = 33, kCyan = 36 };

Ink ink_for(const Cell& cell) {
  if (cell.worst > Health::kSlow) return Ink::kRed;
  return cell.worst > Health::kHealthy ? Ink::kYellow : (cell.tcp ? Ink::kCyan : Ink::kGreen);
}

// Breaks lines between words, and indents those after the first as far as `lead` reaches.
std::string wrapped(const std::string& lead, std::string_view words) {
  std::string text = lead;
  std::size_t column = lead.size();
  for (const std::string_view word : split_words(words)) {
    if (column > lead.size() && column + 1 + word.size() > kLineWidth) {
      text += '\n' + std::string(lead.size(), ' ');
      column = lead.size();
    }
    const std::string spaced = (column > lead.size() ? " " : "") + std::string(word);
    text += spaced;
    column += spaced.size();
  }
  return text + '\n';
}

class TextView {
 public:
  TextView(const Checkup& checkup, const Digest& digest, bool coloured)
      : checkup_(checkup), digest_(digest), coloured_(coloured) {}

  std::string text() const {
    std::string text =
        in(Ink::kBold, in(digest_.healthy ? Ink::kGreen : Ink::kRed, digest_.verdict)) + '\n' +
        wrapped("", digest_.coverage);
    if (checkup_.hosts.size() == 1) text += '\n' + tabulate(digest_.host_rows);
    if (!digest_.cells.empty()) text += '\n' + matrix() + paths();
    for (const Complaint& complaint : digest_.complaints) text += '\n' + text_of(complaint);
    return text;
  }

 private:
  std::string in(Ink ink, const std::string& text) const {
    return coloured_ ? fmt::format("\033[{}m{}\033[0m", static_cast<int>(ink), text) : text;
  }

  std::size_t name_width(const std::vector<int>& hosts) const {
    std::size_t width = 0;
    for (const int host : hosts) width = std::max(width, digest_.host_names[host].size());
    return width;
  }

  // All, or else those on faulty paths.
  std::vector<int> hosts_to_show() const {
    const int count = static_cast<int>(checkup_.hosts.size());
    std::set<int> shown;
    for (int host = 0; checkup_.hosts.size() <= kMostHostsInMatrix && host < count; ++host) {
      shown.insert(host);
    }
    for (const auto& [hosts, cell] : digest_.cells) {
      if (cell.worst > Health::kHealthy && shown.size() + 2 <= kMostHostsInMatrix) {
        shown.insert(hosts.begin(), hosts.end());
      }
    }
    return {shown.begin(), shown.end()};
  }

  std::string matrix() const {
    const std::vector<int> hosts = hosts_to_show();
    if (checkup_.hosts.size() <= kMostHostsWithFigures) return matrix_of_figures(hosts);
    if (hosts.empty()) return "There are too many hosts for a matrix here; --html draws one.\n";
    return matrix_of_marks(hosts);
  }

  std::string matrix_of_figures(const std::vector<int>& hosts) const {
    const std::size_t label = name_width(hosts);
    std::size_t width = label;
    for (const auto& [pair, cell] : digest_.cells) width = std::max(width, cell.text().size());
    std::string text = fmt::format(
        "Gb/s from the row's host to the column's, over all rails:\n  {:{}}", "", label);
    for (const int to : hosts) text += fmt::format("  {:>{}}", digest_.host_names[to], width);
    for (const int from : hosts) {
      text += fmt::format("\n  {:{}}", digest_.host_names[from], label);
      for (const int to : hosts) {
        const auto cell = digest_.cells.find({from, to});
        text +=
            cell == digest_.cells.end()
                ? fmt::format("  {:>{}}", from == to ? "-" : "?", width)
                : in(ink_for(cell->second), fmt::format("  {:>{}}", cell->second.text(), width));
      }
    }
    return text + '\n';
  }

  std::string matrix_of_marks(const std::vector<int>& hosts) const {
    constexpr std::string_view kMarks = " .LSMX";
    const std::size_t label = name_width(hosts);
    std::string text = fmt::format(
        "{} (. ok, t TCP, L lossy, S slow, M small MTU, X dead, blank untested):\n  {:{}}",
        hosts.size() == checkup_.hosts.size() ? "Host by host" : "The hosts on faulty paths", "",
        label + 4);
    for (std::size_t column = 0; column < hosts.size(); column += 5) {
      text += fmt::format("{:<{}}", column + 1, column + 5 < hosts.size() ? 5 : 1);
    }
    for (std::size_t row = 0; row < hosts.size(); ++row) {
      std::string line =
          fmt::format("  {:2} {:{}} ", row + 1, digest_.host_names[hosts[row]], label);
      for (const int to : hosts) {
        const auto found = digest_.cells.find({hosts[row], to});
        if (found == digest_.cells.end()) {
          line += to == hosts[row] ? '\\' : ' ';
          continue;
        }
        const Cell& cell = found->second;
        const bool tcp = cell.tcp && cell.worst == Health::kHealthy;
        line += in(ink_for(cell), {tcp ? 't' : kMarks[static_cast<std::size_t>(cell.worst)]});
      }
      text += '\n' + line.erase(line.find_last_not_of(' ') + 1);
    }
    return text + '\n';
  }

  // All, or else the first faulty ones.
  std::string paths() const {
    std::vector<TableRow> rows{digest_.path_rows.front()};
    std::size_t left_out = 0;
    for (std::size_t i = 0; i < checkup_.paths.size(); ++i) {
      const bool faulty = checkup_.paths[i].health > Health::kHealthy;
      if (checkup_.paths.size() <= kMostPathRows || (faulty && rows.size() <= kMostPathRows)) {
        rows.push_back(digest_.path_rows[i + 1]);
      } else {
        ++left_out;
      }
    }
    if (rows.size() == 1)
      return "\n--html and --json give the latency and bandwidth of each path.\n";
    return '\n' + tabulate(rows, 4) +
           (left_out == 0 ? "" : fmt::format("  --html and --json have the other {}.\n", left_out));
  }

  std::string text_of(const Complaint& complaint) const {
    constexpr std::array kInks{Ink::kCyan, Ink::kYellow, Ink::kRed};
    std::string text = fmt::format("{} {}\n",
                                   in(kInks.at(static_cast<std::size_t>(complaint.severity)),
                                      fmt::format("{}:", to_string(complaint.severity))),
                                   in(Ink::kBold, complaint.code));
    const std::size_t shown = std::min(complaint.messages.size(), kMostMessages);
    for (std::size_t i = 0; i < shown; ++i) {
      text += wrapped(i == 0 ? "  Seen:  " : "         ", complaint.messages[i] + '.');
    }
    if (const std::size_t more = complaint.messages.size() - shown; more != 0) {
      text += fmt::format("         and {} more like this.\n", more);
    }
    text += wrapped("  Cause: ", complaint.cause + '.') + wrapped("  Fix:   ", complaint.fix + '.');
    for (const auto& [command, hosts] : complaint.commands) {
      text +=
          fmt::format("         As root on {}: {}\n", list_some(hosts), in(Ink::kBold, command));
    }
    return text;
  }

  const Checkup& checkup_;
  const Digest& digest_;
  bool coloured_;
};

}  // namespace

std::string as_text(const Checkup& checkup, const Digest& digest, bool coloured) {
  return TextView(checkup, digest, coloured).text();
}

}  // namespace railmpi::cli::doctor
