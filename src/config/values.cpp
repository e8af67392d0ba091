#include "config/values.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace railmpi {
namespace {

struct Unit {
  std::string_view suffix;
  std::int64_t factor;
};

constexpr std::int64_t kKilo = 1024;
constexpr std::int64_t kMega = kKilo * kKilo;
constexpr std::int64_t kGiga = kMega * kKilo;
constexpr std::int64_t kSecond = 1'000'000'000;

// Ascending. Of the spellings of one unit, the last is the one that is written.
// clang-format off
constexpr auto kSizeUnits = std::to_array<Unit>({
    {"b", 1}, {"", 1},
    {"kb", kKilo}, {"kib", kKilo}, {"K", kKilo},
    {"mb", kMega}, {"mib", kMega}, {"M", kMega},
    {"gb", kGiga}, {"gib", kGiga}, {"G", kGiga}});
constexpr auto kTimeUnits = std::to_array<Unit>({
    {"ns", 1}, {"us", 1000}, {"ms", 1'000'000}, {"", kSecond}, {"s", kSecond},
    {"min", 60 * kSecond}, {"m", 60 * kSecond}, {"h", 3600 * kSecond}});
// clang-format on

// A number and its unit, such as "1.5 m", unless it is negative or beyond `most`.
std::optional<double> parse_quantity(std::string_view value, std::span<const Unit> units,
                                     double most) {
  value = trim(value);
  double number = 0;
  const auto [stop, error] =
      std::from_chars(value.data(), value.data() + value.size(), number, std::chars_format::fixed);
  if (error != std::errc{}) return std::nullopt;
  const std::string suffix = to_lower(trim(value.substr(stop - value.data())));
  for (const Unit& unit : units) {
    const double amount = number * static_cast<double>(unit.factor);
    if (to_lower(unit.suffix) == suffix && amount >= 0 && amount <= most) return amount;
  }
  return std::nullopt;
}

std::string quantity_text(std::int64_t amount, std::span<const Unit> units) {
  if (amount == 0) return "0";
  const auto unit = std::find_if(units.rbegin(), units.rend(),
                                 [&](const Unit& each) { return amount % each.factor == 0; });
  return fmt::format("{}{}", amount / unit->factor, unit->suffix);
}

}  // namespace

std::size_t parse_choice(std::string_view value, std::span<const std::string> choices) {
  const auto found = std::ranges::find(choices, to_lower(trim(value)));
  if (found == choices.end()) {
    fail("the choices are {}{}", join(choices, ", "), suggestion(trim(value), choices));
  }
  return static_cast<std::size_t>(found - choices.begin());
}

std::size_t parse_choice(std::string_view value, std::initializer_list<std::string> choices) {
  return parse_choice(value, std::span(choices));
}

bool parse_switch(std::string_view value) {
  const std::string word = to_lower(trim(value));
  if (word == "1" || word == "yes" || word == "true") return true;
  if (word == "0" || word == "no" || word == "false") return false;
  return parse_choice(word, {"on", "off"}) == 0;
}

std::optional<std::size_t> parse_size(std::string_view text) {
  const std::optional<double> size = parse_quantity(text, kSizeUnits, 1024.0 * kGiga);
  return size ? std::optional(static_cast<std::size_t>(*size)) : std::nullopt;
}

std::optional<std::chrono::nanoseconds> parse_duration(std::string_view text) {
  const std::optional<double> time = parse_quantity(text, kTimeUnits, 10'000.0 * 3600 * kSecond);
  if (!time) return std::nullopt;
  // Some time is never rounded to none.
  return std::chrono::nanoseconds(std::max(std::llround(*time), *time > 0 ? 1LL : 0LL));
}

std::string exact_size_text(std::size_t size) {
  return quantity_text(static_cast<std::int64_t>(size), kSizeUnits);
}

std::string exact_duration_text(std::chrono::nanoseconds time) {
  return quantity_text(time.count(), kTimeUnits);
}

}  // namespace railmpi
