#include "abi/rivals.hpp"

#include <fmt/format.h>
#include <link.h>

#include <cstdlib>
#include <span>
#include <vector>

#include "abi/loaded_object.h"
#include "base/log.hpp"
#include "base/text.hpp"

namespace railmpi::abi {
namespace {

int note_if_mpi(dl_phdr_info* loaded, std::size_t /*size*/, void* names) {
  for (const ElfW(Phdr) & segment : std::span(loaded->dlpi_phdr, loaded->dlpi_phnum)) {
    if (segment.p_type != PT_DYNAMIC) continue;
    const auto* entries = reinterpret_cast<const ElfW(Dyn)*>(loaded->dlpi_addr + segment.p_vaddr);
    const LoadedObject object = read_loaded_object(loaded->dlpi_addr, entries);
    if (is_mpi_library(&object)) {
      static_cast<std::vector<std::string>*>(names)->push_back(
          *loaded->dlpi_name != '\0' ? printable(loaded->dlpi_name) : "the program's own");
    }
  }
  return 0;
}

}  // namespace

void refuse_rival_library() {
  std::vector<std::string> names;
  dl_iterate_phdr(note_if_mpi, &names);
  if (names.size() < 2) return;
  log_line(fmt::format(
      "two MPI libraries are in one process: {} and {}; build the program and all its libraries "
      "with one MPI (ldd shows what each needs)",
      names[0], names[1]));
  std::_Exit(kCannotRun);
}

}  // namespace railmpi::abi
