// Files that hold parts of a command line.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace railmpi::launcher {

// `place` is "FILE:LINE".
using ReadWords = std::function<void(std::span<const std::string> words, const std::string& place)>;

// Open MPI's app files and Hydra's config files. Quotes join words, and nothing is expanded.
void read_program_file(const std::string& path, const ReadWords& read);

// The same for Open MPI's files of parameters, where `NAME = VALUE` stands for `--mca NAME VALUE`.
void read_parameter_file(const std::string& path, const ReadWords& read);

// Quotes join words, a # begins a comment, and nothing is expanded.
std::vector<std::string> words_of_option_line(std::string_view line);

}  // namespace railmpi::launcher
