#include "engine/fatal.hpp"

#include <cerrno>

#include "base/system/limits.hpp"

namespace railmpi::engine {

void end_job(bootstrap::Bootstrap& bootstrap, const std::exception& error) {
  const bool lacks_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  bootstrap.abort(1, lacks_memory ? explain_errno(ENOMEM) : error.what());
  __builtin_unreachable();
}

}  // namespace railmpi::engine
