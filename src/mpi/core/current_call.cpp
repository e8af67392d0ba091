#include "mpi/core/current_call.hpp"

#include "mpi/core/runtime.hpp"

namespace railmpi::mpi {

KeptCall::KeptCall() : pause_(one_caller ? engine::Turns::Pause() : pause_turn()) {}

KeptCall::~KeptCall() = default;

}  // namespace railmpi::mpi
