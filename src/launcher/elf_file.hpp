// What a program's file says of the libraries that it uses.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace railmpi::launcher {

// The shared libraries that a program names. None unless it is a well-formed 64-bit ELF file.
std::vector<std::string> needed_libraries(const std::string& program);

// Whether the program itself has that function. A stripped one does not tell.
bool has_function(const std::string& program, std::string_view name);

}  // namespace railmpi::launcher
