// Strings, within the ABI's limits. Every `room` counts the terminating null.
#pragma once

#include <cstddef>
#include <string_view>

namespace railmpi::abi {

// A name, cut to the longest that can be read back.
std::string_view text(const char* name, const char* value);
std::string_view info_key(const char* name, const char* value);
std::string_view info_value(const char* name, const char* value);
std::string_view error_text(const char* name, const char* value);

// Stores as much as fits.
void store_text(char* target, std::string_view value, std::size_t room, int* length = nullptr);
// The same, and sets `room` to what the whole would need.
void store_sized_text(char* target, std::string_view value, int* room);

}  // namespace railmpi::abi
