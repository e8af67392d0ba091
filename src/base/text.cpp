#include "base/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <numeric>

namespace railmpi {
namespace {

constexpr std::string_view kSpaces = " \t\r\n\v\f";
constexpr std::size_t kLongestQuote = 200;

bool is_harmless(char32_t code) {
  constexpr std::array<std::pair<char32_t, char32_t>, 8> kHarmful{{
      {0x0000, 0x001f},  // controls
      {0x007f, 0x009f},
      {0x061c, 0x061c},  // invisible and directional marks, line separators
      {0x200b, 0x200f},
      {0x2028, 0x202e},
      {0x2060, 0x2069},
      {0xfeff, 0xfeff},
      {0xd800, 0xdfff},  // surrogates
  }};
  return code <= 0x10ffff && std::none_of(kHarmful.begin(), kHarmful.end(), [&](auto range) {
           return code >= range.first && code <= range.second;
         });
}

// The length of the UTF-8 character that starts `text`, or 0 if it is malformed or harmful.
std::size_t harmless_length(std::string_view text) {
  const auto first = static_cast<unsigned char>(text.front());
  if (first < 0x80) return is_harmless(first) ? 1 : 0;
  const auto length = static_cast<std::size_t>(std::countl_one(first));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = first & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  constexpr std::array<char32_t, 5> kLeastOfLength{0, 0, 0x80, 0x800, 0x10000};
  return code >= kLeastOfLength[length] && is_harmless(code) ? length : 0;
}

// Insertions, deletions, replacements and swaps of neighbours count one each.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  std::vector<std::size_t> two_above = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replace = above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, replace});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

std::string comparable(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of('-'), name.size()));
  std::string result = to_lower(name.substr(0, kLongestQuote));
  std::replace(result.begin(), result.end(), '_', '-');
  return result;
}

std::string shift_letters(std::string_view text, char from, char to) {
  std::string result(text);
  for (char& c : result) {
    if (c >= from && c < from + 26) c = static_cast<char>(c - from + to);
  }
  return result;
}

std::optional<std::int64_t> parse_digits(std::string_view text, int base, std::int64_t least,
                                         std::int64_t most) {
  std::int64_t value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base);
  if (error != std::errc{} || stop != end || value < least || value > most) return std::nullopt;
  return value;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = harmless_length(text);
    if (length == 0) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    result += text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string in_quotes(std::string_view text) {
  return fmt::format("'{}{}'", printable(text.substr(0, kLongestQuote)),
                     text.size() > kLongestQuote ? "..." : "");
}

std::optional<std::string> nearest_name(std::string_view typed,
                                        std::span<const std::string> names) {
  const std::string wanted = comparable(typed);
  std::optional<std::string> nearest;
  std::size_t least = (wanted.size() + 1) / 3 + 1;
  for (const std::string& name : names) {
    const std::string candidate = comparable(name);
    const bool abbreviates = wanted.size() >= 3 && candidate.starts_with(wanted);
    const std::size_t distance =
        abbreviates && candidate != wanted ? 1 : edit_distance(wanted, candidate);
    if (distance < least) {
      least = distance;
      nearest = name;
    }
  }
  return nearest;
}

std::string suggestion(std::string_view typed, std::span<const std::string> names) {
  const auto nearest = nearest_name(typed, names);
  return nearest ? fmt::format("; did you mean {}?", *nearest) : "";
}

std::string to_lower(std::string_view text) { return shift_letters(text, 'A', 'a'); }

std::string to_upper(std::string_view text) { return shift_letters(text, 'a', 'A'); }

std::string_view trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(kSpaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpaces) - first + 1);
}

std::vector<std::string_view> split_words(std::string_view text) {
  std::vector<std::string_view> words;
  for (text = trim(text); !text.empty(); text = trim(text.substr(words.back().size()))) {
    words.push_back(text.substr(0, text.find_first_of(kSpaces)));
  }
  return words;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (;;) {
    const std::size_t end = text.find(separator);
    pieces.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::string join(std::span<const std::string> pieces, std::string_view separator) {
  std::string result;
  for (const std::string& piece : pieces) {
    if (&piece != pieces.data()) result += separator;
    result += piece;
  }
  return result;
}

std::string some_of(std::span<const std::string> pieces, std::size_t most) {
  if (pieces.empty()) return "none";
  return pieces.size() <= most ? join(pieces, ", ") : join(pieces.first(most), ", ") + ", ...";
}

std::optional<std::int64_t> parse_integer(std::string_view text, std::int64_t least,
                                          std::int64_t most) {
  return parse_digits(text, 10, least, most);
}

std::optional<std::int64_t> parse_number(std::string_view text, std::int64_t least,
                                         std::int64_t most) {
  text = trim(text);
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  return parse_digits(text.substr(hexadecimal ? 2 : 0), hexadecimal ? 16 : 10, least, most);
}

std::string ranges_text(std::span<const int> ascending) {
  std::vector<std::string> ranges;
  while (!ascending.empty()) {
    std::size_t size = 1;
    while (size < ascending.size() && ascending[size] == ascending[size - 1] + 1) ++size;
    ranges.push_back(size == 1 ? std::to_string(ascending.front())
                               : fmt::format("{}-{}", ascending.front(), ascending[size - 1]));
    ascending = ascending.subspan(size);
  }
  return join(ranges, ",");
}

std::string size_text(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::string_view kPrefixes = "KMGTPE";
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t prefix = 0;
  for (; amount >= 1023.95; amount /= 1024) ++prefix;
  return fmt::format("{:.1f} {}iB", amount, kPrefixes[prefix]);
}

}  // namespace railmpi
