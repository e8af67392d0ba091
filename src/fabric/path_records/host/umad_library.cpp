#include "fabric/path_records/umad_library.hpp"

#include <fcntl.h>

#include "base/handles.hpp"
#include "base/system/shared_library.hpp"

namespace railmpi::fabric::paths {
namespace {

UmadLibrary load_umad() {
  const SharedLibrary library("libibumad.so.3", RAILMPI_UMAD_FOLDER, "install rdma-core's");
  UmadLibrary calls{};
  const auto bind = [&]<typename Function>(Function*& call, const char* name) {
    call = reinterpret_cast<Function*>(library.symbol(name));
  };
  bind(calls.open_port, "umad_open_port");
  bind(calls.close_port, "umad_close_port");
  bind(calls.register_agent, "umad_register");
  bind(calls.get_mad, "umad_get_mad");
  bind(calls.set_addr, "umad_set_addr");
  bind(calls.set_pkey, "umad_set_pkey");
  bind(calls.send, "umad_send");
  bind(calls.recv, "umad_recv");
  bind(calls.status, "umad_status");
  return calls;
}

}  // namespace

const UmadLibrary& umad_library() {
  // The library would print a complaint of its own.
  if (!Fd(open(IB_UMAD_ABI_DIR "/" IB_UMAD_ABI_FILE, O_RDONLY | O_CLOEXEC))) {
    fail("the kernel module ib_umad is not loaded");
  }
  static const UmadLibrary calls = load_umad();
  return calls;
}

}  // namespace railmpi::fabric::paths
