#include "base/error.hpp"

#include <cerrno>
#include <system_error>

#include "base/system/limits.hpp"

namespace railmpi {

void throw_error(ErrorClass error_class, fmt::string_view format, fmt::format_args args) {
  throw Error(error_class, fmt::vformat(format, args));
}

void throw_errno(fmt::string_view format, fmt::format_args args) {
  const int number = errno;
  throw Error(number == ENOMEM ? ErrorClass::kNoMem : ErrorClass::kOther,
              fmt::vformat(format, args) + ": " + explain_errno(number));
}

std::string errno_text(int number) { return std::generic_category().message(number); }

}  // namespace railmpi
