#include "base/system/result_file.hpp"

#include <unistd.h>

#include <cerrno>

#include "base/text.hpp"

namespace railmpi {

ResultFile::ResultFile(const std::optional<std::string>& path, std::string_view what) {
  if (!path) return;
  action_ = fmt::format("write {} to {}", what, in_quotes(*path));
  is_standard_stream_ = path->starts_with("/dev/std");
  file_.reset(std::fopen(path->c_str(), "ae"));
  if (!file_) fail_errno("cannot {}", action_);
}

void ResultFile::write(std::string_view contents) const {
  if (!file_) return;
  // Truncating /dev/stdout would wipe a log to which the shell appends. A pipe answers EINVAL.
  const bool ready =
      is_standard_stream_ || ftruncate(fileno(file_.get()), 0) == 0 || errno == EINVAL;
  if (!ready || std::fwrite(contents.data(), 1, contents.size(), file_.get()) != contents.size() ||
      std::fflush(file_.get()) != 0) {
    fail_errno("cannot {}", action_);
  }
}

}  // namespace railmpi
