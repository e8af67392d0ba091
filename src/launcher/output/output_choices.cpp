#include "launcher/output/output_choices.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace railmpi::launcher {
namespace {

std::string date_text(std::time_t time) {
  std::tm local{};
  localtime_r(&time, &local);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%a %b %e %H:%M:%S %Y", &local)};
}

}  // namespace

std::string fill_pattern(std::string_view pattern, const Writer& writer, bool is_error,
                         std::time_t time) {
  std::string text;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '%') {
      text += pattern[i];
      continue;
    }
    switch (++i < pattern.size() ? pattern[i] : '\0') {
      case 'r': text += std::to_string(writer.rank); break;
      case 'R':
        text += fmt::format("{:0{}}", writer.rank, std::to_string(writer.job_size).size());
        break;
      case 'n': text += std::to_string(writer.tag); break;
      case 'g': text += std::to_string(writer.job); break;
      case 'j': text += std::to_string(writer.job + 1); break;
      case 'p': text += std::to_string(writer.host); break;
      case 'h': text += writer.host_name; break;
      case 's': text += is_error ? "stderr" : "stdout"; break;
      case 't': text += std::to_string(time); break;
      case 'T': text += date_text(time); break;
      case '%': text += '%'; break;
      default:
        fail("{} is not one of %r, %g, %p, %h, %t and %%", in_quotes(pattern.substr(i - 1, 2)));
    }
  }
  return text;
}

std::string literal_pattern(std::string_view text) {
  std::string pattern;
  for (const char c : text) pattern.append(c == '%' ? 2 : 1, c);
  return pattern;
}

}  // namespace railmpi::launcher
