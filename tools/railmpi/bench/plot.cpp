// One panel for each test that has several sizes, with both axes logarithmic.
#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "railmpi/bench/results.hpp"
#include "railmpi/markup.hpp"

namespace railmpi::cli::bench {
namespace {

constexpr int kColumns = 3;
constexpr int kPanelWidth = 340;
constexpr int kPanelHeight = 250;
constexpr int kHeading = 64;
// The plotted area within a panel.
constexpr double kLeft = 64;
constexpr double kRight = 310;
constexpr double kTop = 30;
constexpr double kBottom = 210;

std::string label(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'>{}</text>\n", x, y, anchor,
                     markup_text(text));
}

std::string panel(const Series& series) {
  std::vector<double> powers;
  for (const Point& point : series.points) powers.push_back(std::log10(series.test->figure(point)));
  const int low = static_cast<int>(std::floor(std::ranges::min(powers)));
  const int high = static_cast<int>(std::floor(std::ranges::max(powers))) + 1;
  const double first = std::log2(series.points.front().bytes);
  const double last = std::log2(series.points.back().bytes);
  const auto y_of = [&](double power) {
    return std::lerp(kBottom, kTop, (power - low) / (high - low));
  };

  std::string svg = fmt::format(
      "<g font-weight='bold'>{}</g>",
      label(kLeft, 18, "start", fmt::format("{}, {}", series.test->name, series.test->unit)));
  for (int power = low; power <= high; ++power) {
    svg += fmt::format("<path d='M{} {:.1f}H{}' stroke='#d5dae0'/>", kLeft, y_of(power), kRight);
    svg += label(kLeft - 6, y_of(power) + 4, "end", fmt::format("{}", std::pow(10, power)));
  }
  std::string line;
  double last_labelled = -kRight;
  for (std::size_t i = 0; i < powers.size(); ++i) {
    const Point& point = series.points[i];
    const double x = std::lerp(kLeft, kRight, (std::log2(point.bytes) - first) / (last - first));
    line += fmt::format("{:.1f},{:.1f} ", x, y_of(powers[i]));
    svg += fmt::format(
        "<circle cx='{:.1f}' cy='{:.1f}' r='3' fill='#245a9c'><title>{}: {} {}</title></circle>\n",
        x, y_of(powers[i]), size_text(point.bytes), figure_text(series.test->figure(point)),
        series.test->unit);
    if (x - last_labelled < 60) continue;
    svg += label(last_labelled = x, kBottom + 18, "middle", size_text(point.bytes));
  }
  return svg +
         fmt::format("<polyline points='{}' fill='none' stroke='#245a9c' stroke-width='2'/>", line);
}

}  // namespace

std::string as_svg(const Results& results) {
  std::string panels;
  std::vector<std::string> single_figures;
  int count = 0;
  for (const Series& series : results.series) {
    if (series.points.size() == 1) {
      single_figures.push_back(fmt::format("{} {} {}", series.test->name,
                                           figure_text(series.test->figure(series.points.front())),
                                           series.test->unit));
      continue;
    }
    panels +=
        fmt::format("<g transform='translate({} {})'>\n{}</g>\n", count % kColumns * kPanelWidth,
                    kHeading + count / kColumns * kPanelHeight, panel(series));
    ++count;
  }
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {} {}' font-family='sans-serif' "
      "font-size='12' fill='#1c2530'>\n<rect width='100%' height='100%' fill='#fff'/>\n"
      "<g font-size='16'>{}</g>{}{}</svg>\n",
      kColumns * kPanelWidth, kHeading + (count + kColumns - 1) / kColumns * kPanelHeight,
      label(16, 26, "start", "railmpi bench: " + results.summary()),
      label(16, 48, "start", join(single_figures, ", ")), panels);
}

}  // namespace railmpi::cli::bench
