#include <algorithm>
#include <ctime>
#include <utility>

#include "base/text.hpp"
#include "railmpi/doctor/views/views.hpp"
#include "railmpi/markup.hpp"

namespace railmpi::cli::doctor {
namespace {

constexpr std::string_view kPageHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>railmpi doctor</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2530; background: #fff; max-width: 62rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; margin: 0; color: var(--ink) }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem }
h3 { font-size: 1rem; margin: 0; color: var(--ink) }
.quiet, dt, th { color: #56616e }
.good { --ink: #17693a } .error { --ink: #b3261e } .warning { --ink: #8a5300 } .note { --ink: #245a9c }
section { border-left: 4px solid var(--ink); background: #f6f7f9; padding: .7rem 1rem; margin: .8rem 0 }
dl { display: grid; grid-template-columns: 4rem 1fr; gap: .25rem .5rem; margin: .4rem 0 0 }
dd { margin: 0; grid-column: 2 }
code { font: .9em ui-monospace, monospace; background: #e6e9ee; padding: .1em .35em; border-radius: 3px }
.wide { overflow: auto; max-height: 52rem }
table { border-collapse: collapse; white-space: nowrap; font-variant-numeric: tabular-nums }
td, th { text-align: left; padding: .2rem 1.2rem .2rem 0; border-bottom: 1px solid #e1e5ea }
tr.error, tr.warning { color: var(--ink); font-weight: 600 }
svg { font-size: 12px; fill: #1c2530 }
.key { display: inline-block; width: .9em; height: .9em; margin: 0 .35em -.1em 1em }
</style>
)";

constexpr std::string_view kUntestedFill = "#f0f2f5";
constexpr std::string_view kTcpFill = "#d9cdf0";
constexpr std::string_view kImpairedFill = "#f7b733";
constexpr std::string_view kBrokenFill = "#c62828";
constexpr int kMostHostsWithText = 8;
constexpr std::size_t kMostMessagesOnPage = 50;

// For the catalogue's own text, in which backquotes enclose commands.
std::string with_code(std::string_view text) {
  std::string html;
  bool inside = false;
  for (const std::string_view piece : split(text, '`')) {
    html += std::exchange(inside, !inside) ? "<code>" + markup_text(piece) + "</code>"
                                           : markup_text(piece);
  }
  return html;
}

std::string section_of(const Complaint& complaint) {
  std::string html = fmt::format("<section class=\"{0}\"><h3>{0}: {1}</h3><dl><dt>Seen</dt>",
                                 to_string(complaint.severity), markup_text(complaint.code));
  const std::size_t shown = std::min(complaint.messages.size(), kMostMessagesOnPage);
  for (std::size_t i = 0; i < shown; ++i)
    html += "<dd>" + markup_text(complaint.messages[i]) + ".</dd>";
  if (const std::size_t more = complaint.messages.size() - shown; more != 0) {
    html += fmt::format("<dd>and {} more like this.</dd>", more);
  }
  html += fmt::format("<dt>Cause</dt><dd>{}.</dd><dt>Fix</dt><dd>{}.</dd>",
                      with_code(complaint.cause), with_code(complaint.fix));
  for (const auto& [command, hosts] : complaint.commands) {
    html += fmt::format("<dd>As root on {}: <code>{}</code></dd>", markup_text(list_some(hosts)),
                        markup_text(command));
  }
  return html + "</dl></section>\n";
}

// `share` is of the fastest pair's speed.
std::string speed_fill(double share) {
  return fmt::format("hsl(207 65% {:.0f}%)", 90 - (28 * share));
}

// Only the pairs that were tested are drawn, so the page grows with the hosts and not their square.
std::string heat_map(const Digest& digest) {
  const int count = static_cast<int>(digest.host_names.size());
  const bool with_text = count <= kMostHostsWithText;
  const int width = with_text ? std::min(130, 840 / count) : std::clamp(720 / count, 4, 28);
  const int height = with_text ? 36 : width;
  std::size_t longest = 0;
  for (const std::string& name : digest.host_names) longest = std::max(longest, name.size());
  const int left = 12 + (8 * static_cast<int>(longest));
  const bool upright = left <= width;
  const int top = upright ? 24 : left;

  std::string svg =
      fmt::format(R"(<svg width="{}" height="{}" role="img" aria-label="Bandwidth between hosts">)"
                  R"(<rect x="{}" y="{}" width="{}" height="{}" fill="{}"/>)",
                  left + (count * width), top + (count * height), left, top, count * width,
                  count * height, kUntestedFill);
  for (int host = 0; host < count; host += (12 + height) / height) {
    const std::string name = markup_text(digest.host_names[host]);
    const int x = left + (host * width) + (width / 2);
    svg += fmt::format(R"(<text x="{}" y="{}" text-anchor="end">{}</text>)", left - 6,
                       top + (host * height) + (height / 2) + 4, name);
    svg += upright
               ? fmt::format(R"(<text x="{}" y="16" text-anchor="middle">{}</text>)", x, name)
               : fmt::format(R"svg(<text transform="translate({} {}) rotate(-90)">{}</text>)svg",
                             x + 4, top - 6, name);
  }
  double fastest = 0;
  for (const auto& [hosts, cell] : digest.cells) fastest = std::max(fastest, cell.gbps);
  for (const auto& [hosts, cell] : digest.cells) {
    const bool broken = cell.worst > Health::kSlow;
    const std::string fill(broken                          ? kBrokenFill
                           : cell.worst > Health::kHealthy ? kImpairedFill
                           : cell.tcp                      ? kTcpFill
                                      : speed_fill(fastest > 0 ? cell.gbps / fastest : 1));
    const int x = left + (hosts[1] * width);
    const int y = top + (hosts[0] * height);
    svg += fmt::format(R"(<rect x="{}" y="{}" width="{}" height="{}" fill="{}">)"
                       "<title>{} to {}: {}</title></rect>\n",
                       x, y, width - 1, height - 1, fill, markup_text(digest.host_names[hosts[0]]),
                       markup_text(digest.host_names[hosts[1]]), cell.text());
    if (!with_text) continue;
    svg += fmt::format(R"(<text x="{}" y="{}" text-anchor="middle"{}>{}</text>)", x + (width / 2),
                       y + (height / 2) + 4, broken ? R"( fill="#fff")" : "", cell.text());
  }
  return "<div class=\"wide\">" + svg + "</svg></div>\n";
}

std::string legend() {
  const auto key = [](std::string_view fill, std::string_view meaning) {
    return fmt::format(R"(<span class="key" style="background: {}"></span>{})", fill, meaning);
  };
  return "<p class=\"quiet\">" + key(speed_fill(1), "fastest") + key(speed_fill(0.3), "slower") +
         key(kTcpFill, "TCP") + key(kImpairedFill, "a rail is slow or lossy") +
         key(kBrokenFill, "a rail is dead, or drops full packets") +
         key(kUntestedFill, "not tested") + "</p>\n";
}

// `kind_of` gives the class of each row after the heading.
template <typename KindOf>
std::string table_of(const std::vector<TableRow>& rows, KindOf kind_of) {
  std::string html = "<div class=\"wide\"><table>\n";
  for (std::size_t i = 0; i < rows.size(); ++i) {
    html += fmt::format("<tr class=\"{}\">", i == 0 ? "" : kind_of(i - 1));
    for (const std::string& cell : rows[i]) {
      html += fmt::format("<{0}>{1}</{0}>", i == 0 ? "th" : "td", markup_text(cell));
    }
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

std::string time_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  const std::size_t size =
      std::strftime(text.data(), text.size(), "%F %R UTC", gmtime_r(&now, &parts));
  return {text.data(), size};
}

}  // namespace

std::string as_html(const Checkup& checkup, const Digest& digest) {
  std::string html = fmt::format(
      "{}<p class=\"quiet\">railmpi doctor {}, {}</p>\n<h1 class=\"{}\">{}</h1>\n<p>{}</p>\n",
      kPageHead, RAILMPI_VERSION, time_now(), digest.healthy ? "good" : "error",
      markup_text(digest.verdict), markup_text(digest.coverage));
  if (!digest.cells.empty()) {
    html += "<h2>Gb/s from the row's host to the column's, over all rails</h2>\n" +
            heat_map(digest) + legend();
  }
  if (!digest.complaints.empty()) html += "<h2>Findings</h2>\n";
  for (const Complaint& complaint : digest.complaints) html += section_of(complaint);
  if (!checkup.paths.empty()) {
    html +=
        "<h2>Paths</h2>\n" + table_of(digest.path_rows, [&](std::size_t i) {
          const Health health = checkup.paths[i].health;
          return health > Health::kSlow ? "error" : (health > Health::kHealthy ? "warning" : "");
        });
  }
  html += "<h2>Hosts</h2>\n" + table_of(digest.host_rows, [&](std::size_t i) {
            return checkup.hosts[i].loss.empty() ? "" : "error";
          });
  return html + "</html>\n";
}

}  // namespace railmpi::cli::doctor
