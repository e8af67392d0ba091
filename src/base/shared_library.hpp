// Libraries that few jobs need, and that a host need not have.
#pragma once

#include <string>
#include <string_view>

namespace railmpi {

// Stays loaded to the end of the process, as its threads and exit handlers do.
class SharedLibrary {
 public:
  // Looks where the dynamic loader does, and then in `folder`. `remedy` ends the error.
  SharedLibrary(std::string name, std::string_view folder, std::string_view remedy);

  // Throws if there is none.
  void* symbol(const char* name) const;

 private:
  std::string name_;
  void* handle_;
};

}  // namespace railmpi

// Declares `member`, which points to `function` of a SharedLibrary.
// NOLINTBEGIN(bugprone-macro-parentheses): a name that is declared
#define RAILMPI_IMPORT(library, function, member) \
  decltype(&(function)) member =                  \
      reinterpret_cast<decltype(&(function))>((library).symbol(#function))
// NOLINTEND(bugprone-macro-parentheses)
