#include "base/system/installation.hpp"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>

namespace railmpi {

std::filesystem::path installation_prefix() {
  Dl_info ignored{};
  link_map* object = nullptr;
  if (dladdr1(reinterpret_cast<const void*>(&installation_prefix), &ignored,
              reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) {
    return {};
  }
  // The loader keeps no name for the program itself. A library's name may be relative to a folder
  // that the program has since left, but its origin is not.
  std::filesystem::path file = "/proc/self/exe";
  if (*object->l_name != '\0') {
    std::array<char, PATH_MAX> origin{};
    if (dlinfo(object, RTLD_DI_ORIGIN, origin.data()) != 0) return {};
    file = origin.data() / std::filesystem::path(object->l_name).filename();
  }
  std::error_code no_such_file;
  return std::filesystem::canonical(file, no_such_file).parent_path().parent_path();
}

}  // namespace railmpi
