#include "base/system/shared_library.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"

namespace railmpi {
namespace {

// Its plug-ins may count on its symbols without being linked to it.
constexpr int kLoadMode = RTLD_NOW | RTLD_GLOBAL;

}  // namespace

// An RPATH leads to an environment's build, which may lack the plug-ins that this cluster needs.
SharedLibrary::SharedLibrary(std::string name, std::string_view folder, std::string_view remedy)
    : name_(std::move(name)), handle_(dlopen(name_.c_str(), kLoadMode | RTLD_NOLOAD)) {
  const char* chosen = secure_getenv("LD_LIBRARY_PATH");
  std::vector<std::string_view> folders = split(chosen != nullptr ? chosen : "", ':');
  folders.push_back(folder);
  for (const std::string_view each : folders) {
    if (handle_ != nullptr) return;
    if (!each.empty()) handle_ = dlopen(fmt::format("{}/{}", each, name_).c_str(), kLoadMode);
  }
  if (handle_ == nullptr) handle_ = dlopen(name_.c_str(), kLoadMode);
  if (handle_ == nullptr) fail("cannot load {} ({}); {}", name_, dlerror(), remedy);
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail("this host's {} is too old: it lacks {}", name_, name);
  return address;
}

void* PrivateLibraries::load(const std::string& path) {
  void* library = dlmopen(namespace_, path.c_str(), RTLD_NOW);
  if (library == nullptr) return nullptr;
  dlinfo(library, RTLD_DI_LMID, &namespace_);
  if (errno_location_ == nullptr) {
    errno_location_ = reinterpret_cast<int* (*)()>(dlsym(library, "__errno_location"));
    use_locale_ = reinterpret_cast<locale_t (*)(locale_t)>(dlsym(library, "uselocale"));
    environment_ = static_cast<char***>(dlsym(library, "environ"));
  }
  return library;
}

PrivateLibraries::Call::Call(const PrivateLibraries& libraries) {
  if (libraries.errno_location_ == nullptr) return;
  // The program's setenv may have freed the old array.
  if (*libraries.environment_ != environ) *libraries.environment_ = environ;
  // A libc prepares the tables of isspace and its kin only in the threads that it starts.
  libraries.use_locale_(LC_GLOBAL_LOCALE);
  errno_ = libraries.errno_location_();
  *errno_ = errno;
}

PrivateLibraries::Call::~Call() {
  if (errno_ != nullptr) errno = *errno_;
}

}  // namespace railmpi
