// What a simulated cluster is made of.
#pragma once

#include <map>

#include "fabric/inventory/inventory.hpp"
#include "fabric/path_records/storage.hpp"

namespace railmpi::sim {

enum class Technology { kInfiniband, kRoceV1, kRoceV2 };

// The limits of a host's adapters.
struct AdapterModel {
  std::uint32_t max_inline = 512;
  std::uint32_t max_message_size = 1U << 30;
  int max_cqe = 1 << 16;
  int max_qp_wr = 1 << 14;
  int max_srq_wr = 1 << 14;
  int max_rd_atomic = 16;
  bool needs_grh = false;
  bool has_datagrams = true;
  bool places_writes_in_order = false;
  // As SoftRoCE does.
  bool ignores_sl = false;
};

struct Host {
  // Port N is on rail N. A rail is a network of its own, with one port of every host.
  fabric::Inventory inventory;
  AdapterModel adapter;
  bool permits_umad = true;
  // By source GID.
  std::map<Address, std::shared_ptr<fabric::paths::Storage>> path_caches;
  // Faults.
  bool lacks_rdma_cm = false;
  bool is_refused_groups = false;
  // As behind a switch that has not heard of its joins.
  bool misses_multicast = false;
  std::string unopenable_device;
  bool refuses_reliable_qps = false;
  // From the first connection on, so of the program's buffers.
  unsigned refused_registration_percent = 0;
};

// Null at a hole in the table.
const fabric::Gid* find_gid(const fabric::Port& port, int index);

// Hosts differ in the order of their GID tables. InfiniBand hosts have no IP address at all.
Host make_host(Technology technology, int index, int rails);

}  // namespace railmpi::sim
