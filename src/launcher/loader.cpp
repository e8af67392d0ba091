#include "launcher/loader.hpp"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/handles.hpp"
#include "base/text.hpp"
#include "launcher/process.hpp"

namespace railmpi::launcher {
namespace {

constexpr std::size_t kMostEntries = 4096;
constexpr std::size_t kLongestLibraryName = 256;

// Fewer than `count` if the file ends.
template <Plain T>
std::vector<T> read_array(const Fd& file, std::uint64_t offset, std::size_t count) {
  std::vector<T> array(std::min(count, kMostEntries));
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

bool names_library(std::span<const std::string> needed, std::string_view prefix) {
  return std::any_of(needed.begin(), needed.end(),
                     [&](const std::string& name) { return name.starts_with(prefix); });
}

// With any audit module, glibc sizes static TLS before it has seen the program's libraries, and
// refuses those that do not fit in the surplus (glibc bug 31991). The surplus comes out of every
// thread's stack, so it is enough for jemalloc, and larger only where the program says so.
void reserve_static_tls(Environment& environment, std::span<const std::string> needed) {
  constexpr std::string_view kTunable = "glibc.rtld.optional_static_tls=";
  const std::string_view theirs = environment.get("GLIBC_TUNABLES");
  if (theirs.find(kTunable) != std::string_view::npos) return;
  std::size_t size = 4 * kKiB;
  if (names_library(needed, "liblsan.so")) size = 128 * kKiB;
  if (names_library(needed, "libtsan.so")) size = kMiB;
  environment.set("GLIBC_TUNABLES",
                  fmt::format("{}{}{}{}", theirs, theirs.empty() ? "" : ":", kTunable, size));
}

}  // namespace

std::vector<std::string> needed_libraries(const std::string& program) {
  const Fd file(open(program.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const auto header = read_array<Elf64_Ehdr>(file, 0, 1);
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0 ||
      header[0].e_ident[EI_CLASS] != ELFCLASS64) {
    return {};
  }
  const auto segments = read_array<Elf64_Phdr>(file, header[0].e_phoff, header[0].e_phnum);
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

void redirect_libraries(Environment& environment, const std::filesystem::path& audit_module,
                        std::span<const std::string> needed) {
  // Each of its ranks would take itself for a job of one.
  if (names_library(needed, "libmpi.so.40")) {
    throw SpawnError("the program is linked against Open MPI (libmpi.so.40); rebuild it with mpicc",
                     ENOEXEC);
  }
  const std::string ours = audit_module.lexically_normal();
  if (ours.find(':') != std::string::npos) {
    fail("RailMPI cannot run from a path with a colon in it: {}", in_quotes(ours));
  }
  if (access(ours.c_str(), R_OK) != 0) fail_errno("cannot read {}", in_quotes(ours));
  std::vector<std::string> modules{ours};
  for (const std::string_view theirs : split(environment.get("LD_AUDIT"), ':')) {
    if (!theirs.empty() && theirs != ours) modules.emplace_back(theirs);
  }
  environment.set("LD_AUDIT", join(modules, ":"));
  reserve_static_tls(environment, needed);
}

}  // namespace railmpi::launcher
