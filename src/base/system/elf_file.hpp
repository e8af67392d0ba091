// What the file of a program or a library says of itself.
#pragma once

#include <elf.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace railmpi {

// The shared libraries that a program names. None unless it is a well-formed 64-bit ELF file.
std::vector<std::string> needed_libraries(const std::string& program);

// The value of each of these symbols that the file defines, hidden ones too. A stripped file has
// none.
std::vector<std::optional<std::uint64_t>> symbol_values(const std::string& program,
                                                        std::span<const std::string_view> names);

// Whether the file takes that symbol from a shared library.
bool imports_symbol(const std::string& program, std::string_view name);

// Whether the file is laid out as an object in memory is.
bool has_segments(const std::string& program, std::span<const Elf64_Phdr>);

}  // namespace railmpi
