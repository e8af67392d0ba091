#include "launcher/options/option_file.hpp"

#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace railmpi::launcher {
namespace {

constexpr std::size_t kLargestOptionFile = 16 * kMiB;

std::vector<std::string> words_of_parameter_line(std::string_view line) {
  if (line.starts_with('-')) return words_of_option_line(line);
  const std::size_t equals = line.find('=');
  if (equals == std::string_view::npos) fail("expected NAME = VALUE, -x or --mca");
  return {"--mca", std::string(trim(line.substr(0, equals))),
          join(words_of_option_line(line.substr(equals + 1)), " ")};
}

// MPI lets a line go on after a backslash. Empty lines follow the whole, so that later ones keep
// their numbers.
std::string join_continued_lines(std::string_view text) {
  std::string joined;
  std::size_t parts = 0;
  for (const std::string_view whole : split(text, '\n')) {
    const std::string_view line = trim(whole);
    ++parts;
    if (line.empty() || line.starts_with('#')) {
      if (parts > 1) continue;
    } else if (line.ends_with('\\')) {
      joined.append(whole.substr(0, whole.rfind('\\')));
      continue;
    }
    joined.append(whole).append(std::exchange(parts, 0), '\n');
  }
  return joined;
}

void read_option_file(const std::string& path, std::string_view what, const ReadWords& read,
                      std::vector<std::string> (*words_of_line)(std::string_view)) {
  for_each_line(join_continued_lines(read_text_file(path, what, kLargestOptionFile)), path,
                [&](std::string_view line, int number) {
                  read(words_of_line(line), fmt::format("{}:{}", printable(path), number));
                });
}

}  // namespace

std::vector<std::string> words_of_option_line(std::string_view line) {
  std::vector<std::string> words;
  bool is_in_word = false;
  char quote = 0;
  for (const char c : line) {
    if (quote == 0 && trim({&c, 1}).empty()) {
      is_in_word = false;
      continue;
    }
    if (!is_in_word && c == '#') break;
    if (!is_in_word) words.emplace_back();
    is_in_word = true;
    if (c == quote) {
      quote = 0;
    } else if (quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) fail("a quote is not closed");
  return words;
}

void read_program_file(const std::string& path, const ReadWords& read) {
  read_option_file(path, "file of programs", read, words_of_option_line);
}

void read_parameter_file(const std::string& path, const ReadWords& read) {
  read_option_file(path, "file of parameters", read, words_of_parameter_line);
}

}  // namespace railmpi::launcher
