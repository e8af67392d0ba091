// The values of settings and tunables, as people write them.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace railmpi {

// The index of `value` among `choices`. Throws an Error that lists them.
std::size_t parse_choice(std::string_view value, std::span<const std::string> choices);
std::size_t parse_choice(std::string_view value, std::initializer_list<std::string> choices);
bool parse_switch(std::string_view value);

// "65536", "512K", "1.5 GiB": up to 1024G.
std::optional<std::size_t> parse_size(std::string_view text);
// "90", "50us", "2.5s", "10m": up to 10000h.
std::optional<std::chrono::nanoseconds> parse_duration(std::string_view text);

// The shortest text that those two read back exactly.
std::string exact_size_text(std::size_t size);
std::string exact_duration_text(std::chrono::nanoseconds time);

}  // namespace railmpi
