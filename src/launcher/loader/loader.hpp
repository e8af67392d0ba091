// Makes the dynamic loader give our libraries to a program that was linked against another MPI.
#pragma once

#include "launcher/environment.hpp"

namespace railmpi::launcher {

// Adds the audit module to the environment of the program at that path. Throws if its file shows
// that it would run on another MPI all the same.
void redirect_libraries(Environment& environment, const std::string& program);

}  // namespace railmpi::launcher
