#include "engine/process.hpp"

#include "fabric/inventory.hpp"

namespace railmpi::engine {

Process::Process(Gate& gate)
    : settings_(Settings::from_environment()),
      bootstrap_(bootstrap::join(loop_, settings_)),
      engine_(loop_, *bootstrap_, settings_, fabric::take_inventory),
      service_(gate, engine_, loop_.control_fd()) {}

}  // namespace railmpi::engine
