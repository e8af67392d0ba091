// A memory barrier in every thread of this process, which spares their frequent paths one.
#pragma once

namespace railmpi {

// Each says whether the kernel did it. It may begin to refuse at any time.
bool register_for_membarrier();
bool membarrier();

}  // namespace railmpi
