#include "collective/team.hpp"

#include "base/error.hpp"

namespace railmpi::collective {

Role role_in(const Team& team, int root) {
  if (team.inter() && root == kThisRoot) return {.root = true};
  if (team.inter() && root == kOtherRoot) return {};
  if (root < 0 || root >= team.partners()) {
    fail(ErrorClass::kRoot, "the root {} is not between 0 and {}", root, team.partners() - 1);
  }
  return {.root = !team.inter() && root == team.rank, .member = true};
}

}  // namespace railmpi::collective
