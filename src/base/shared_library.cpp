#include "base/shared_library.hpp"

#include <dlfcn.h>

#include "base/error.hpp"

namespace railmpi {
namespace {

// Its plug-ins may count on its symbols without being linked to it.
constexpr int kLoadMode = RTLD_NOW | RTLD_GLOBAL;

}  // namespace

SharedLibrary::SharedLibrary(std::string name, std::string_view folder, std::string_view remedy)
    : name_(std::move(name)), handle_(dlopen(name_.c_str(), kLoadMode)) {
  if (handle_ != nullptr) return;
  const std::string cause = dlerror();
  handle_ = dlopen(fmt::format("{}/{}", folder, name_).c_str(), kLoadMode);
  if (handle_ == nullptr) fail("cannot load {} ({}); {}", name_, cause, remedy);
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail("this host's {} is too old: it lacks {}", name_, name);
  return address;
}

}  // namespace railmpi
