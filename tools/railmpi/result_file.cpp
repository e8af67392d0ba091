#include "railmpi/result_file.hpp"

#include <fcntl.h>

#include "base/text.hpp"
#include "bootstrap/io.hpp"

namespace railmpi::cli {

ResultFile::ResultFile(std::optional<std::string> path, std::string_view what)
    : path_(std::move(path)),
      action_(fmt::format("write {} to {}", what, in_quotes(path_.value_or("")))) {
  if (path_) open_with(0);
}

void ResultFile::write(std::string_view contents) const {
  if (!path_) return;
  const Fd file = open_with(O_TRUNC);
  if (!bootstrap::write_all(file.get(), text_bytes(contents))) fail_errno("cannot {}", action_);
}

Fd ResultFile::open_with(int flags) const {
  return Fd::checked(open(path_->c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666), action_);
}

}  // namespace railmpi::cli
