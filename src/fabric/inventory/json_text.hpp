// JSON as people save it, before the parser sees it.
#pragma once

#include <string>
#include <string_view>

namespace railmpi::fabric {

// Takes out comments and trailing commas, and writes hexadecimal numbers in decimal. Lines keep
// their numbers. Throws on nesting past `most_depth`, since the parser builds all that it has read
// before it can be stopped.
std::string strict_json(std::string_view contents, int most_depth);

// "line 3, column 14"
std::string line_and_column(std::string_view text, std::size_t offset);

}  // namespace railmpi::fabric
