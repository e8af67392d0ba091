#include "bootstrap/output/python_output.hpp"

#include <dlfcn.h>

namespace railmpi::bootstrap {
namespace {

// The streams are mended in place, since loggers hold on to them. It leaves no name behind.
constexpr const char* kMending = R"(exec("""
import io, sys

def complete(write):
    def write_all(data):
        done = more = write(data)
        view = memoryview(data)
        while more and done < view.nbytes:
            more = write(view.cast('B')[done:])
            done += more or 0
        return done
    return write_all

for stream in sys.__stdout__, sys.__stderr__:
    raw = getattr(stream, 'buffer', None)
    if type(raw) is io.FileIO and 'write' not in vars(raw):
        raw.write = complete(raw.write)
""", {}))";

template <typename Function>
Function* python(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

int run_script(void* /*unused*/) {
  if (auto* run = python<int(const char*, void*)>("PyRun_SimpleStringFlags"))
    run(kMending, nullptr);
  return 0;
}

}  // namespace

// A pending call needs no lock of the interpreter's, and runs before its next statement.
void complete_pythons_writes() {
  auto* is_running = python<int()>("Py_IsInitialized");
  auto* call_soon = python<int(int (*)(void*), void*)>("Py_AddPendingCall");
  if (is_running != nullptr && call_soon != nullptr && is_running() != 0)
    call_soon(run_script, nullptr);
}

}  // namespace railmpi::bootstrap
