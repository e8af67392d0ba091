// What the user chose. One table defines each setting's flag, variable, help text and parser.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"

namespace railmpi {

enum class Binding { kAuto, kNone, kHwthread, kCore, kNuma, kPackage };

struct Settings {
  // --transport
  bool allow_shm = true;
  bool allow_rdma = true;
  bool allow_tcp = true;
  bool require_rdma = false;

  bool report = false;
  std::string report_file;

  // Large messages within a host are copied once, by the kernel, where it allows that.
  bool single_copy = true;
  bool registration_cache = true;
  // Past this many bytes of unmatched messages, a rank makes senders wait for a matching receive.
  std::size_t unexpected_limit = 32 * kMiB;

  Binding bind_to = Binding::kAuto;
  std::optional<int> cpus_per_rank;
  bool report_bindings = false;
  bool tag_output = false;
  std::optional<std::chrono::milliseconds> timeout;
  std::string ssh = "ssh";

  // The defaults, overridden by RAILMPI_ variables. Throws on a bad value.
  static Settings from_environment();
};

}  // namespace railmpi
