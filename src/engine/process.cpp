#include "engine/process.hpp"

#include "fabric/inventory/inventory.hpp"

namespace railmpi::engine {
namespace {

Engine start_engine(EventLoop& loop, bootstrap::Bootstrap& bootstrap, const Settings& settings) {
  try {
    return {loop, bootstrap, settings, fabric::take_inventory};
  } catch (const std::exception& error) {
    bootstrap.fail_to_start(error.what());
    throw;
  }
}

}  // namespace

Process::Process(Gate& gate, bootstrap::Use use)
    : settings_(Settings::from_environment()),
      bootstrap_(bootstrap::join(loop_, settings_, use)),
      engine_(start_engine(loop_, *bootstrap_, settings_)),
      service_(gate, engine_, loop_) {}

void Process::share_among_threads(Turns& turns) {
  engine_.share_among_threads(
      turns, [this, &turns](Duration patience) { return turns.sleep(loop_, patience); });
}

}  // namespace railmpi::engine
