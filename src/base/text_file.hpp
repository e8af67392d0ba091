// Files that people write and save in whatever editor they have.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace railmpi {

// The file as UTF-8 with Unix line ends, and without byte order marks or no-break spaces. Throws,
// calling the file a `what`, if it cannot be read or is longer than `most_bytes`.
std::string read_text_file(const std::string& path, std::string_view what, std::size_t most_bytes);

// Calls `read` with each line of a text from read_text_file(), trimmed, and with its number. Empty
// lines and those that begin with '#' are left out. An Error gets "FILE:LINE: " before its cause.
void for_each_line(std::string_view text, std::string_view file_name,
                   const std::function<void(std::string_view line, int number)>& read);

}  // namespace railmpi
