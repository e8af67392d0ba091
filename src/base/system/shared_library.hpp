// Libraries that few jobs need, and that a host need not have. They stay loaded to the end of the
// process, as their threads and exit handlers do.
#pragma once

#include <dlfcn.h>

#include <clocale>
#include <string>
#include <string_view>

#include "base/non_copyable.hpp"

namespace railmpi {

class SharedLibrary {
 public:
  // Takes the copy that is loaded, or else looks in LD_LIBRARY_PATH and in `folder`, and last where
  // the program's RPATH leads. `remedy` ends the error.
  SharedLibrary(std::string name, std::string_view folder, std::string_view remedy);

  // Throws if there is none.
  void* symbol(const char* name) const;

 private:
  std::string name_;
  void* handle_;
};

// A namespace of the loader's, with a libc of its own. The loader takes libraries of one soname for
// the same, so only this keeps ours apart from the program's copy, whichever is loaded first. They
// must start no threads, and free what they allocate.
class PrivateLibraries {
 public:
  // A handle for dlsym, or null.
  void* load(const std::string& path);

  // Lasts for a call into them: their libc has its own errno, environment and locale.
  class Call : NonCopyable {
   public:
    explicit Call(const PrivateLibraries&);
    ~Call();

   private:
    int* errno_ = nullptr;
  };

 private:
  Lmid_t namespace_ = LM_ID_NEWLM;
  int* (*errno_location_)() = nullptr;
  locale_t (*use_locale_)(locale_t) = nullptr;
  char*** environment_ = nullptr;
};

}  // namespace railmpi

// Declares `member`, which points to `function` of a SharedLibrary.
// NOLINTBEGIN(bugprone-macro-parentheses): a name that is declared
#define RAILMPI_IMPORT(library, function, member) \
  decltype(&(function)) member =                  \
      reinterpret_cast<decltype(&(function))>((library).symbol(#function))
// NOLINTEND(bugprone-macro-parentheses)
