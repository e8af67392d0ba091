// Files that people write and save in whatever editor they have.
#pragma once

#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace railmpi {

// The file as UTF-8 with Unix line ends, and without byte order marks or no-break spaces. Throws,
// calling the file a `what`, if it cannot be read or is longer than `most_bytes`.
std::string read_text_file(const std::string& path, std::string_view what, std::size_t most_bytes);

}  // namespace railmpi
