#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace railmpi::engine {

// The numbers of other jobs. The engine keeps what it knows of a job's ranks while any copy of its
// pointer lives, which may be longer than the engine does.
using JobHolds = std::vector<std::shared_ptr<const std::uint32_t>>;

}  // namespace railmpi::engine
