#include "fabric/inventory/json_text.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/text_file.hpp"

namespace railmpi::fabric {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

std::size_t string_length(std::string_view text) {
  for (std::size_t i = 1; i < text.size(); i += text[i] == '\\' ? 2 : 1) {
    if (text[i] == '"') return i + 1;
  }
  return text.size();
}

// A comment that never ends is left for the parser to refuse.
std::size_t comment_length(std::string_view text) {
  if (text.starts_with("//") || text.starts_with('#'))
    return std::min(text.find('\n'), text.size());
  if (!text.starts_with("/*")) return 0;
  const std::size_t end = text.find("*/", 2);
  return end == kNone ? kNone : end + 2;
}

// The next string, word or sign.
std::string_view next_token(std::string_view text) {
  if (text.front() == '"') return text.substr(0, string_length(text));
  const auto* end = std::ranges::find_if(text, [](char c) {
    return c < '0' || (c > '9' && c < 'A') || (c > 'Z' && c < 'a') || c > 'z';
  });
  return text.substr(0, std::max<std::size_t>(end - text.begin(), 1));
}

}  // namespace

std::string strict_json(std::string_view contents, int most_depth) {
  const std::string plain = plain_text(contents);
  std::string strict;
  strict.reserve(plain.size());
  int depth = 0;
  std::size_t last_comma = kNone;  // if only space has followed it
  for (std::string_view rest = plain; !rest.empty();) {
    if (const std::size_t length = comment_length(rest); length != 0) {
      if (length == kNone) return strict.append(rest);
      for (const char each : rest.substr(0, length)) strict += each == '\n' ? '\n' : ' ';
      rest.remove_prefix(length);
      continue;
    }
    const std::string_view token = next_token(rest);
    rest.remove_prefix(token.size());
    const char first = token.front();
    if (first == ']' || first == '}') {
      --depth;
      if (last_comma != kNone) strict[last_comma] = ' ';
    } else if ((first == '[' || first == '{') && ++depth > most_depth) {
      fail("it is nested more than {} deep at {}", most_depth,
           line_and_column(strict, strict.size()));
    }
    if (first != ' ' && first != '\t' && first != '\n')
      last_comma = first == ',' ? strict.size() : kNone;
    const bool hexadecimal = token.starts_with("0x") || token.starts_with("0X");
    if (const auto number = hexadecimal ? parse_number(token, 0, INT64_MAX) : std::nullopt) {
      strict += fmt::format("{:<{}}", *number, token.size());
    } else {
      strict += token;
    }
  }
  return strict;
}

std::string line_and_column(std::string_view text, std::size_t offset) {
  const std::string_view before = text.substr(0, offset);
  const std::size_t line_start = before.rfind('\n') + 1;
  return fmt::format("line {}, column {}", std::ranges::count(before, '\n') + 1,
                     before.size() - line_start + 1);
}

}  // namespace railmpi::fabric
