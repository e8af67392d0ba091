#include "base/debug_log.hpp"

#include <chrono>

#include "base/log.hpp"
#include "base/text.hpp"

namespace railmpi {
namespace {

constinit int logged_rank = 0;
constinit std::chrono::steady_clock::time_point log_start;

}  // namespace

void start_debug_log(Subjects subjects, int rank) {
  logged_rank = rank;
  log_start = std::chrono::steady_clock::now();
  logged_subjects = subjects;
}

void write_debug_line(Subject subject, fmt::string_view format, fmt::format_args args) {
  const std::chrono::duration<double> age = std::chrono::steady_clock::now() - log_start;
  log_line(fmt::format("[rank {} {:.6f} {}] {}", logged_rank, age.count(),
                       kSubjectNames.at(static_cast<std::size_t>(subject)),
                       printable(fmt::vformat(format, args))));
}

}  // namespace railmpi
