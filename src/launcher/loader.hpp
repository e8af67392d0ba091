// Makes the dynamic loader give our libraries to a program that was linked against another MPI.
#pragma once

#include <filesystem>

#include "launcher/environment.hpp"

namespace railmpi::launcher {

// The shared libraries that a program names. None unless it is a well-formed 64-bit ELF file.
std::vector<std::string> needed_libraries(const std::string& program);

// Adds the audit module to the environment of a program that names those libraries. Throws if one
// of them is an MPI that we cannot stand in for.
void redirect_libraries(Environment& environment, const std::filesystem::path& audit_module,
                        std::span<const std::string> needed);

}  // namespace railmpi::launcher
