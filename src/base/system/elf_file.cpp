#include "base/system/elf_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "base/handles.hpp"

namespace railmpi {
namespace {

constexpr std::size_t kMostEntries = 4096;
constexpr std::size_t kLongestLibraryName = 256;
constexpr std::size_t kLargestTable = 64 * kMiB;

// Fewer than `count` if the file ends.
template <Plain T>
std::vector<T> read_array(const Fd& file, std::uint64_t offset, std::size_t count,
                          std::size_t most = kMostEntries) {
  std::vector<T> array(std::min(count, most));
  const ssize_t size =
      pread(file.get(), array.data(), array.size() * sizeof(T), static_cast<off_t>(offset));
  array.resize(size < 0 ? 0 : static_cast<std::size_t>(size) / sizeof(T));
  return array;
}

std::uint64_t file_offset(std::span<const Elf64_Phdr> segments, std::uint64_t address) {
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
      return segment.p_offset + (address - segment.p_vaddr);
    }
  }
  return 0;
}

Fd open_program(const std::string& program) {
  return Fd(open(program.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

std::optional<Elf64_Ehdr> read_header(const Fd& file) {
  const auto header = read_array<Elf64_Ehdr>(file, 0, 1);
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0 ||
      header[0].e_ident[EI_CLASS] != ELFCLASS64) {
    return std::nullopt;
  }
  return header[0];
}

template <Plain T>
std::vector<T> read_section(const Fd& file, const Elf64_Shdr& section) {
  return read_array<T>(file, section.sh_offset, section.sh_size / sizeof(T),
                       kLargestTable / sizeof(T));
}

}  // namespace

std::vector<std::string> needed_libraries(const std::string& program) {
  const Fd file = open_program(program);
  const std::optional<Elf64_Ehdr> header = read_header(file);
  if (!header) return {};
  const auto segments = read_array<Elf64_Phdr>(file, header->e_phoff, header->e_phnum);
  std::vector<Elf64_Dyn> entries;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_DYNAMIC) continue;
    entries = read_array<Elf64_Dyn>(file, segment.p_offset, segment.p_filesz / sizeof(Elf64_Dyn));
  }
  std::uint64_t strings = 0;
  for (const Elf64_Dyn& entry : entries) {
    if (entry.d_tag == DT_STRTAB) strings = file_offset(segments, entry.d_un.d_ptr);
  }
  std::vector<std::string> names;
  for (const Elf64_Dyn& entry : entries) {
    if (entry.d_tag != DT_NEEDED || strings == 0) continue;
    const auto text = read_array<char>(file, strings + entry.d_un.d_val, kLongestLibraryName);
    names.emplace_back(text.begin(), std::find(text.begin(), text.end(), '\0'));
  }
  return names;
}

std::vector<std::optional<std::uint64_t>> symbol_values(const std::string& program,
                                                        std::span<const std::string_view> names) {
  std::vector<std::optional<std::uint64_t>> values(names.size());
  const Fd file = open_program(program);
  const std::optional<Elf64_Ehdr> header = read_header(file);
  if (!header) return values;
  const auto sections = read_array<Elf64_Shdr>(file, header->e_shoff, header->e_shnum);
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_SYMTAB || section.sh_link >= sections.size()) continue;
    std::vector<char> strings = read_section<char>(file, sections[section.sh_link]);
    const auto is_mentioned = [&](std::string_view name) {
      return std::string_view(strings.data(), strings.size()).find(name) != std::string_view::npos;
    };
    if (std::ranges::none_of(names, is_mentioned)) continue;
    strings.push_back('\0');
    for (const Elf64_Sym& each : read_section<Elf64_Sym>(file, section)) {
      if (each.st_shndx == SHN_UNDEF || each.st_name >= strings.size()) continue;
      const auto name = std::ranges::find(names, std::string_view(&strings[each.st_name]));
      if (name != names.end()) values[name - names.begin()] = each.st_value;
    }
  }
  return values;
}

bool imports_symbol(const std::string& program, std::string_view name) {
  const Fd file = open_program(program);
  const std::optional<Elf64_Ehdr> header = read_header(file);
  if (!header) return false;
  const auto sections = read_array<Elf64_Shdr>(file, header->e_shoff, header->e_shnum);
  const auto table = std::ranges::find(sections, Elf64_Word{SHT_DYNSYM}, &Elf64_Shdr::sh_type);
  if (table == sections.end() || table->sh_link >= sections.size()) return false;
  std::vector<char> strings = read_section<char>(file, sections[table->sh_link]);
  strings.push_back('\0');
  return std::ranges::any_of(read_section<Elf64_Sym>(file, *table), [&](const Elf64_Sym& each) {
    return each.st_shndx == SHN_UNDEF && each.st_name < strings.size() &&
           name == &strings[each.st_name];
  });
}

bool has_segments(const std::string& program, std::span<const Elf64_Phdr> segments) {
  const Fd file = open_program(program);
  const std::optional<Elf64_Ehdr> header = read_header(file);
  if (!header) return false;
  const auto stored = read_array<Elf64_Phdr>(file, header->e_phoff, header->e_phnum);
  return std::ranges::equal(std::as_bytes(std::span(stored)), std::as_bytes(segments));
}

}  // namespace railmpi
