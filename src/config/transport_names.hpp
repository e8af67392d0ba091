#pragma once

#include <span>
#include <string_view>

namespace railmpi {

// What --transport and the report call each provider. The build makes this from the list in
// src/transport/CMakeLists.txt, so that mpiexec knows the names without linking the providers.
std::span<const std::string_view> transport_names();

// Its place in that list. Throws if it has none.
std::size_t transport_number(std::string_view name);

}  // namespace railmpi
