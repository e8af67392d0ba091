#include "railmpi/bench/results.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.hpp"
#include "base/table.hpp"
#include "base/text.hpp"

namespace railmpi::cli::bench {

Results Results::read(std::string_view output) {
  const std::size_t report_start = output.rfind("{\n  \"format\"");
  if (report_start == std::string_view::npos) fail("the job gave no report");
  Results results;
  for (const std::string_view line : split(output.substr(0, report_start), '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    const auto* test = std::ranges::find(kTests, words.size() == 3 ? words[0] : "", &Test::name);
    if (test == kTests.end()) continue;
    if (results.series.empty() || results.series.back().test != test)
      results.series.push_back({test});
    results.series.back().points.push_back(
        {std::stoull(std::string(words[1])), std::stod(std::string(words[2]))});
  }
  const auto report = nlohmann::json::parse(output.substr(report_start));
  report.at("ranks").get_to(results.ranks);
  report.at("hosts").get_to(results.hosts);
  report.at("bytes").get_to(results.bytes);
  return results;
}

std::string Results::summary() const {
  std::vector<std::string> used;
  for (const auto& [transport, amount] : bytes) {
    if (amount != 0) used.push_back(transport);
  }
  return printable(fmt::format("{} ranks on {} host{}, over {}; the pair is on {}", ranks,
                               hosts.size(), hosts.size() == 1 ? "" : "s", join(used, " and "),
                               pair[0] == pair[1] ? pair[0] : join(pair, " and ")));
}

std::string figure_text(double figure) {
  return fmt::format("{:.{}f}", figure, figure >= 100 ? 0 : figure >= 10 ? 1 : figure >= 1 ? 2 : 3);
}

std::string as_table(const Results& results) {
  std::set<std::uint64_t> sizes;
  TableRow names{"size"};
  TableRow units{""};
  for (const Series& series : results.series) {
    names.emplace_back(series.test->name);
    units.emplace_back(series.test->unit);
    for (const Point& point : series.points) sizes.insert(point.bytes);
  }
  std::vector<TableRow> rows{names, units};
  for (const std::uint64_t size : sizes) {
    TableRow& row = rows.emplace_back(TableRow{size_text(size)});
    for (const Series& series : results.series) {
      const auto point = std::ranges::find(series.points, size, &Point::bytes);
      row.push_back(point == series.points.end() ? "-" : figure_text(series.test->figure(*point)));
    }
  }
  return results.summary() + '\n' + tabulate(rows, names.size());
}

std::string as_json(const Results& results) {
  using Json = nlohmann::ordered_json;
  Json tests = Json::object();
  for (const Series& series : results.series) {
    Json& test = tests[std::string(series.test->name)] = {{"unit", series.test->unit}};
    for (const Point& point : series.points) {
      test["points"].push_back({{"bytes", point.bytes}, {"value", series.test->figure(point)}});
    }
  }
  const Json all{{"format", 1},          {"ranks", results.ranks}, {"hosts", results.hosts},
                 {"pair", results.pair}, {"bytes", results.bytes}, {"tests", tests}};
  return all.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

}  // namespace railmpi::cli::bench
