// The variables that tell a rank its place. Scripts and libraries know them by the names that other
// launchers use, so each number goes by several.
#pragma once

#include "launcher/environment.hpp"

namespace railmpi::launcher {

struct RankPlace {
  int rank = 0;
  int size = 0;
  // Among the ranks of its host.
  int local_rank = 0;
  int local_size = 0;
  int host = 0;
};

// Drops what the launcher that started mpiexec or an agent told that process about itself.
void remove_outer_rank_variables(Environment& environment);

void set_rank_variables(Environment& environment, const RankPlace& place);

}  // namespace railmpi::launcher
