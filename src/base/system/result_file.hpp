#pragma once

#include <cstdio>
#include <optional>
#include <string>

#include "base/handles.hpp"

namespace railmpi {

// A file that a long run ends by writing, if it was asked to. It is opened at once, so that a bad
// path costs no run, and keeps its old contents until it is written.
class ResultFile {
 public:
  ResultFile() = default;
  // `what` is for errors: "the page".
  ResultFile(const std::optional<std::string>& path, std::string_view what);

  explicit operator bool() const { return file_ != nullptr; }
  // Replaces the contents.
  void write(std::string_view contents) const;

 private:
  Owned<std::FILE, std::fclose> file_;
  std::string action_;
  bool is_standard_stream_ = false;
};

}  // namespace railmpi
