// Files that people write and save in whatever editor they have.
#pragma once

#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace railmpi {

// Throws, calling the file a `what`, if it cannot be read or is longer than `most_bytes`.
std::string read_file(const std::string& path, std::string_view what, std::size_t most_bytes);

// Without UTF-16, byte order marks, no-break spaces and other systems' line ends.
std::string plain_text(std::string_view contents);

}  // namespace railmpi
