#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "base/error.hpp"

namespace railmpi::test {

inline testing::AssertionResult refused(ErrorClass expected, std::string_view words,
                                        const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    if (error.error_class() == expected &&
        std::string_view(error.what()).find(words) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "class " << static_cast<int>(error.error_class()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "no error";
}

}  // namespace railmpi::test
