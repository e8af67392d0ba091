// Reading what people type, and showing text that anyone may have written.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace railmpi {

// `text` with \xNN in place of each byte that could steer a terminal: control characters, marks
// that reorder or hide text, and anything that is not UTF-8.
std::string printable(std::string_view text);

// A value for an error message: printable, in single quotes, and cut short if it is very long.
std::string in_quotes(std::string_view text);

// The name that `typed` is probably a slip for, if any is near enough. Letter case, and the
// difference between '-' and '_', count for nothing.
std::optional<std::string> nearest_name(std::string_view typed, std::span<const std::string> names);

// "; did you mean NAME?", or nothing when no name is near.
std::string suggestion(std::string_view typed, std::span<const std::string> names);

// These four know only ASCII, whatever the locale.
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split_words(std::string_view text);

// Keeps empty pieces, so there is always at least one.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> pieces, std::string_view separator);

// "a, b, ..." for more than `most`, and "none" for none.
std::string some_of(std::span<const std::string> pieces, std::size_t most);

// A decimal number from `least` to `most` that fills the whole of `text`.
std::optional<std::int64_t> parse_integer(std::string_view text, std::int64_t least,
                                          std::int64_t most);

// The same, in decimal or after 0x in hexadecimal, with any spaces around it.
std::optional<std::int64_t> parse_number(std::string_view text, std::int64_t least,
                                         std::int64_t most);

// "0-3,8".
std::string ranges_text(std::span<const int> ascending);

// "512 B", "1.5 MiB".
std::string size_text(std::uint64_t bytes);

}  // namespace railmpi
