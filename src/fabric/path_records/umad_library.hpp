// The calls of libibumad that a path query takes.
#pragma once

#include <infiniband/umad.h>

namespace railmpi::fabric::paths {

struct UmadLibrary {
  decltype(&umad_open_port) open_port;
  decltype(&umad_close_port) close_port;
  decltype(&umad_register) register_agent;
  decltype(&umad_get_mad) get_mad;
  decltype(&umad_set_addr) set_addr;
  decltype(&umad_set_pkey) set_pkey;
  decltype(&umad_send) send;
  decltype(&umad_recv) recv;
  decltype(&umad_status) status;
};

// Loads it at the first call, so a job that asks nothing pays nothing. Throws if the library or its
// kernel module is missing.
const UmadLibrary& umad_library();

}  // namespace railmpi::fabric::paths
