#pragma once

#include <string>
#include <string_view>

namespace railmpi::cli {

// `text` as it stays text in HTML or SVG, in an attribute too.
std::string markup_text(std::string_view text);

}  // namespace railmpi::cli
