// fmt's own functions, so that nothing needs libfmt.so, of which there is often no static form.
// This is compiled without inlining, so it defines every function that the formatting reaches.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace railmpi {

[[gnu::used]] static void use_all_of_fmt(std::string& text) {
  text = fmt::format("{}", 0.0);
  fmt::format_to(std::back_inserter(text), "{}", 0);
  fmt::print("{}", text);
  fmt::print(stderr, "{}", text);
}

}  // namespace railmpi
