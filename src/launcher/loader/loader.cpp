#include "launcher/loader/loader.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "abi/loaded_object.h"
#include "base/system/elf_file.hpp"
#include "base/text.hpp"
#include "launcher/loader/audit/foreign_tools.h"
#include "launcher/loader/audit/stand_ins.h"
#include "launcher/loader/audit/static_tls.h"
#include "launcher/process.hpp"

namespace railmpi::launcher {
namespace {

// With any audit module, glibc sizes static TLS before it has seen the program's libraries. The
// surplus comes out of every thread's stack, so this is only enough for jemalloc, and the module
// asks for more where it is needed.
void reserve_static_tls(Environment& environment) {
  constexpr std::string_view kTunable = RAILMPI_TLS_TUNABLE;
  const std::string_view theirs = environment.get("GLIBC_TUNABLES");
  if (theirs.find(kTunable) != std::string_view::npos) return;
  environment.set("GLIBC_TUNABLES", fmt::format("{}{}{}{}", theirs, theirs.empty() ? "" : ":",
                                                kTunable, int{kUsualTlsSurplus}));
}

// The loader then ignores LD_AUDIT.
bool changes_identity(const std::string& program) {
  struct stat file {};
  if (stat(program.c_str(), &file) != 0) return false;
  return ((file.st_mode & S_ISUID) != 0 && file.st_uid != getuid()) ||
         ((file.st_mode & S_ISGID) != 0 && file.st_gid != getgid());
}

bool holds_an_mpi(const std::string& program) {
  constexpr std::string_view kSigns[] = {RAILMPI_SIGN_OF_MPI, RAILMPI_INSIDES_OF_MPI};
  const auto found = symbol_values(program, kSigns);
  if (!found.front()) return false;
  return std::any_of(found.begin() + 1, found.end(), [](auto each) { return each.has_value(); }) ||
         !imports_symbol(program, "dlsym");
}

bool is_foreign_tool(const std::filesystem::path& program) {
  return std::ranges::any_of(kForeignTools,
                             [&](const char* each) { return program.stem() == each; }) ||
         std::ranges::any_of(kCallsOfForeignTools,
                             [&](const char* each) { return imports_symbol(program, each); });
}

// The audit module finds the rest: what its libraries need, and what a script starts.
void refuse_other_mpi(const std::string& program, std::span<const std::string> needed) {
  const auto refuse = [&](std::string_view reason) {
    throw SpawnError(fmt::format("cannot run {}: {}", in_quotes(program), reason), ENOEXEC);
  };
  bool names_ours = false;
  for (const std::string& library : needed) {
    if (std::ranges::any_of(kStandIns, [&](const auto& each) { return each.wanted == library; })) {
      names_ours = true;
      if (library.find("_abi.") != std::string::npos || !changes_identity(program)) continue;
      refuse(
          fmt::format("it is set-user-ID or set-group-ID, so its {} cannot be replaced", library));
    }
    for (const std::string_view stem : {RAILMPI_STEMS_OF_MPI}) {
      if (!library.starts_with(stem) || is_foreign_tool(program)) continue;
      refuse(fmt::format("it needs {}, an ABI that RailMPI lacks; it has " RAILMPI_ABIS,
                         printable(library)));
    }
  }
  if (!names_ours && holds_an_mpi(program)) {
    refuse("another MPI is linked into it statically; rebuild it with mpicc");
  }
}

}  // namespace

void redirect_libraries(Environment& environment, const std::string& program) {
  const std::vector<std::string> needed = needed_libraries(program);
  refuse_other_mpi(program, needed);
  const std::string ours =
      (own_executable().parent_path() / RAILMPI_AUDIT_MODULE).lexically_normal();
  if (ours.find(':') != std::string::npos) {
    fail("RailMPI cannot run from a path with a colon in it: {}", in_quotes(ours));
  }
  if (access(ours.c_str(), R_OK) != 0) fail_errno("cannot read {}", in_quotes(ours));
  std::vector<std::string> modules{ours};
  for (const std::string_view theirs : split(environment.get("LD_AUDIT"), ':')) {
    if (!theirs.empty() && theirs != ours) modules.emplace_back(theirs);
  }
  environment.set("LD_AUDIT", join(modules, ":"));
  reserve_static_tls(environment);
}

}  // namespace railmpi::launcher
