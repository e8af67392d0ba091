// An exception must not reach the program while its requests are in the engine's lists. So what is
// left of them, a lack of memory or a peer that breaks the protocol, ends the job.
#pragma once

#include <exception>
#include <type_traits>

#include "bootstrap/bootstrap.hpp"

namespace railmpi::engine {

[[noreturn, gnu::cold]] void end_job(bootstrap::Bootstrap& bootstrap, const std::exception& error);

// `owner` has a bootstrap(), which is looked up only if the step throws.
template <typename Owner, typename Step>
[[gnu::always_inline]] inline std::invoke_result_t<Step> or_end_job(Owner& owner, Step&& step) {
  try {
    return step();
  } catch (const std::exception& error) {
    end_job(owner.bootstrap(), error);
  }
}

}  // namespace railmpi::engine
