#include "railmpi/markup.hpp"

#include "base/error.hpp"

namespace railmpi::cli {

std::string markup_text(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    const bool special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    safe += special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return safe;
}

}  // namespace railmpi::cli
