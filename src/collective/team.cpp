#include "collective/team.hpp"

#include "base/error.hpp"

namespace railmpi::collective {

void refuse_root(const Team& team, int root) {
  fail(ErrorClass::kRoot, "the root {} is not between 0 and {}", root, team.partners() - 1);
}

}  // namespace railmpi::collective
