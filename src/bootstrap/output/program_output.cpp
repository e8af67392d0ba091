// Keeps what a rank has written from being lost in the buffers of its language's runtime.

#include <dlfcn.h>
#include <link.h>
#include <stdio_ext.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <span>
#include <system_error>
#include <thread>
#include <vector>

#include "base/system/line_buffering.h"
#include "base/system/thread.hpp"
#include "bootstrap/abort.hpp"
#include "bootstrap/agent/protocol.hpp"

// glibc's list of open streams. It is part of its ABI, but in no installed header.
extern "C" {
void _IO_list_lock();
void _IO_list_unlock();
FILE* _IO_iter_begin();
FILE* _IO_iter_next(FILE* stream);
}

namespace railmpi::bootstrap {
namespace {

// A dead disk, or a pipe that nobody reads, must not keep the job from ending.
constexpr std::chrono::seconds kFlushPatience(30);

// Before main(), so that the program's own choice wins. The audit module sees only to output that
// goes straight to an agent; this serves behind a wrapper's `tee`, and under other launchers.
[[gnu::constructor]] void buffer_a_ranks_output_by_lines() {
  for (const char* variable : {kAgentVariable, "PMI_RANK", "PMIX_RANK"}) {
    if (std::getenv(variable) == nullptr) continue;
    const Stdio stdio{stdout, __fbufsize, __fpending, setlinebuf, std::fflush};
    return buffer_by_lines(&stdio);
  }
}

// A thread may hold a stream for ever, as in fgets(stdin), which is why fflush(NULL) will not do.
// One that is only writing to it lets go soon.
bool lock_stream(FILE* stream) {
  for (int tries = 0; ftrylockfile(stream) != 0; ++tries) {
    if (tries == 100) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

void flush_stream(FILE* stream) {
  if (__fwriting(stream) == 0 || __fpending(stream) == 0 || !lock_stream(stream)) return;
  static_cast<void>(std::fflush(stream));
  funlockfile(stream);
}

void flush_c_files() {
  _IO_list_lock();
  for (FILE* stream = _IO_iter_begin(); stream != nullptr; stream = _IO_iter_next(stream)) {
    if (stream != stdout && stream != stderr) flush_stream(stream);
  }
  _IO_list_unlock();
}

// It has a buffer of its own after sync_with_stdio(false). The program's copy is not ours.
void flush_cout() {
  void* cout = dlsym(RTLD_DEFAULT, "_ZSt4cout");
  const auto flush = reinterpret_cast<void* (*)(void*)>(dlsym(RTLD_DEFAULT, "_ZNSo5flushEv"));
  const bool is_constructed = cout != nullptr && *static_cast<void**>(cout) != nullptr;
  if (!is_constructed || flush == nullptr || !lock_stream(stdout)) return;
  try {
    flush(cout);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the job ends anyway
  }
  funlockfile(stdout);
}

using Finalizers = std::span<void (*const)()>;

Finalizers finalizers_of(const dl_phdr_info& object) {
  ElfW(Addr) start = 0;
  std::size_t size = 0;
  for (const auto& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type != PT_DYNAMIC) continue;
    const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(object.dlpi_addr + segment.p_vaddr);
    for (; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_FINI_ARRAY) start = object.dlpi_addr + entry->d_un.d_ptr;
      if (entry->d_tag == DT_FINI_ARRAYSZ) size = entry->d_un.d_val;
    }
  }
  return {reinterpret_cast<Finalizers::pointer>(start), size / sizeof(Finalizers::value_type)};
}

// As STOP does, by libgfortran's finalizers. Its FLUSH of all units skips those from NEWUNIT, and
// waits for any that is inside a statement, as the caller's own may be.
void close_fortran_units() {
  std::vector<Finalizers> runtimes;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* found) {
        const std::string_view path = object->dlpi_name;
        if (path.substr(path.rfind('/') + 1).starts_with("libgfortran")) {
          static_cast<std::vector<Finalizers>*>(found)->push_back(finalizers_of(*object));
        }
        return 0;
      },
      &runtimes);
  for (const Finalizers finalizers : runtimes) {
    for (std::size_t left = finalizers.size(); left != 0; --left) finalizers[left - 1]();
  }
}

}  // namespace

void flush_program_output() {
  // Here a slow reader may take as long as it likes.
  for (FILE* stream : {stdout, stderr}) flush_stream(stream);
  // A second thread that aborts must wait for the first one's files, and not close them again.
  static std::once_flag once;
  std::call_once(once, [] {
    // When the service thread gives up, the program runs on, and would reopen a closed unit.
    const auto flush_files = [program_waits = !BackgroundThread::is_current()] {
      flush_c_files();
      if (!program_waits) return;
      flush_cout();
      close_fortran_units();
    };
    try {
      BackgroundThread("railmpi-flush", flush_files).join_within(kFlushPatience);
    } catch (const std::system_error&) {
      flush_files();
    }
  });
}

}  // namespace railmpi::bootstrap
