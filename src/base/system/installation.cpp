#include "base/system/installation.hpp"

#include <dlfcn.h>
#include <link.h>

namespace railmpi {

std::filesystem::path installation_prefix() {
  Dl_info ignored{};
  link_map* object = nullptr;
  if (dladdr1(reinterpret_cast<const void*>(&installation_prefix), &ignored,
              reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) {
    return {};
  }
  // The loader keeps no name for the program itself.
  const char* file = *object->l_name != '\0' ? object->l_name : "/proc/self/exe";
  std::error_code no_such_file;
  return std::filesystem::canonical(file, no_such_file).parent_path().parent_path();
}

}  // namespace railmpi
