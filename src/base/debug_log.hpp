// What the library is doing, by subject, for whoever asks with --log. The short path logs nothing.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "base/error.hpp"

namespace railmpi {

enum class Subject : std::uint8_t { kPeers, kRails, kProtocol, kMemory, kProgress, kCollective };
inline constexpr auto kSubjectNames = std::to_array<std::string_view>(
    {"peers", "rails", "protocol", "memory", "progress", "collective"});

// A bit for each subject.
using Subjects = std::uint32_t;

// There is one log for the process, as there is one standard error.
inline constinit std::atomic<Subjects> logged_subjects = 0;

inline bool is_logged(Subject subject) {
  return (logged_subjects.load(std::memory_order_relaxed) >> static_cast<int>(subject) & 1) != 0;
}

// Each line then names the rank, and the seconds since this call.
void start_debug_log(Subjects subjects, int rank);

[[gnu::cold]] void write_debug_line(Subject, fmt::string_view format, fmt::format_args);

template <typename... Args>
[[gnu::cold, gnu::noinline]] void debug_line(Subject subject, fmt::format_string<Args...> format,
                                             Args... args) {
  write_debug_line(subject, format_text(format), fmt::make_format_args(args...));
}

}  // namespace railmpi

// RAILMPI_LOG(kRails, "lost {}", rail) evaluates its arguments only if the subject is logged.
#define RAILMPI_LOG(subject, ...)                                        \
  (::railmpi::is_logged(::railmpi::Subject::subject)                     \
       ? ::railmpi::debug_line(::railmpi::Subject::subject, __VA_ARGS__) \
       : void())
