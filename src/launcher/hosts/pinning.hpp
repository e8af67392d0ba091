// What the user asked about the ranks' CPUs, in terms that fit any host. binding.hpp works it out.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"

namespace railmpi::launcher {

enum class Part : std::uint8_t { kHost, kPackage, kNuma, kL3, kL2, kL1, kCore, kHwthread };

// A set of CPUs, in the order in which they were named.
struct CpuList {
  enum class Numbers : std::uint8_t {
    // The cores that the job may use, from 0, or its hardware threads if those are the unit.
    kLogical,
    kKernel,
    // The cores that hold the CPUs with these kernel numbers.
    kKernelCores,
  };
  struct Range {
    int first = 0;
    int last = 0;
    // Unless negative, the numbers count within this package.
    int package = -1;

    bool operator==(const Range&) const = default;
  };
  // As the end of a range it means all that there are.
  static constexpr int kLastCpu = (1 << 16) - 1;

  Numbers numbers = Numbers::kLogical;
  std::vector<Range> ranges;

  // "0,2-5", and for logical numbers also "1:0-3", "0:*" and "0:0;1:0" with a package first.
  static CpuList parse(std::string_view text, Numbers numbers);
  // "0xf0", in which each bit is a kernel number.
  static CpuList parse_mask(std::string_view text);
  // A list for each of its CPUs.
  std::vector<CpuList> one_by_one() const;

  void pack(ByteWriter& writer) const;
  static CpuList unpack(ByteReader& reader);

  bool operator==(const CpuList&) const = default;
};

struct Pinning {
  // What `units_each` means.
  enum class Size : std::uint8_t {
    kExact,
    // A host that has fewer gives all.
    kAtMost,
    // The same, with the number in the rank's OMP_NUM_THREADS.
    kOpenMp,
  };
  // The order in which units are handed out.
  enum class Order : std::uint8_t { kNeighbours, kKernel, kFarApart };

  bool is_bound = true;
  // It comes from variables that a site may have set for every job. A host that it does not fit
  // binds as if they were unset.
  bool is_inherited = false;
  // A rank gets the whole of each such part that its units are in.
  std::optional<Part> bind_to;
  Part unit = Part::kCore;
  // Zero unless given.
  int units_each = 0;
  Size size = Size::kExact;
  Order order = Order::kNeighbours;

  // The ranks go to groups of `map_width` such parts in turns, or `ranks_per_part` to each.
  std::optional<Part> map_by;
  int map_width = 1;
  int ranks_per_part = 0;
  // Consecutive ranks then take their places from such parts in turns, or with kHost in order.
  std::optional<Part> rank_by;

  // The ranks keep to the first unless it is empty, and off the second.
  CpuList within;
  CpuList without;
  // Each rank gets one CPU of `within`, in its order.
  bool is_ordered = false;
  // The CPUs of each of a host's ranks, in turn. It overrules the above.
  std::vector<CpuList> lists;

  void pack(ByteWriter& writer) const;
  static Pinning unpack(ByteReader& reader);

  bool operator==(const Pinning&) const = default;
};

// What a rank file says of CPUs. Ranks share lists, so that a large job's takes little room.
struct RankCpus {
  std::vector<CpuList> lists;
  // Empty if there is no rank file.
  std::vector<std::uint32_t> list_of_rank;

  void pack(ByteWriter& writer) const;
  static RankCpus unpack(ByteReader& reader);
};

}  // namespace railmpi::launcher
