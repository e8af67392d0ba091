#include "engine/process.hpp"

#include "fabric/inventory.hpp"

namespace railmpi::engine {

Process::Process(Gate& gate)
    : settings_(Settings::from_environment()),
      bootstrap_(bootstrap::join(loop_, settings_)),
      engine_(loop_, *bootstrap_, settings_, fabric::take_inventory),
      service_(gate, engine_, loop_) {}

void Process::share_among_threads(Turns& turns) {
  engine_.share_among_threads(
      turns, [this, &turns](Duration patience) { return turns.sleep(loop_, patience); });
}

}  // namespace railmpi::engine
