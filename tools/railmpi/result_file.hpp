#pragma once

#include <optional>
#include <string>

#include "base/handles.hpp"

namespace railmpi::cli {

// A file that a long command ends by writing, if it was asked to. A bad path must not cost a run,
// nor an interrupted run the last result.
class ResultFile {
 public:
  // `what` is for errors: "the page".
  ResultFile(std::optional<std::string> path, std::string_view what);

  void write(std::string_view contents) const;

 private:
  Fd open_with(int flags) const;

  std::optional<std::string> path_;
  std::string action_;
};

}  // namespace railmpi::cli
