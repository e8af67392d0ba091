#include "mpi/io/buffering.hpp"

#include <algorithm>

#include "mpi/io/file.hpp"

namespace railmpi::mpi::file {
namespace {

// Where the file system names no unit, this one keeps aggregators out of each other's blocks.
constexpr Count kUsualUnit = kMiB;
// Within a host, an aggregator's share should be worth its messages, and stay in a core's cache.
constexpr Count kLocalUnit = 64 * kKiB;
constexpr Count kLargestLocalStripe = 512 * kKiB;
// There the rounds cost more than they save, unless the ranks name this share of their range.
constexpr Count kSparsestLocal = 4;
// An aggregator's memory and messages would grow with the ranks that all name the same bytes.
constexpr Count kMostRepeats = 4;

bool pays(const File& file, const Summary& all) {
  const Count extent = all.end - all.start;
  if (all.size / kMostRepeats > extent) return false;
  if (file.one_cache && all.size < extent / kSparsestLocal) return false;
  if (all.has_holes) return all.interleaved;
  // Small blocks, most of which join up.
  return all.ranks > file.hints.aggregators && all.size > extent / 2;
}

// With a multiple or a divisor of the devices, an aggregator writes to the same ones in every
// round, so that Lustre need not pass their locks around.
int aggregators_for_devices(int most, int devices) {
  if (most >= devices) return most - most % devices;
  for (int count = most; count > most / 2; --count) {
    if (devices % count == 0) return count;
  }
  return most;
}

}  // namespace

bool goes_alone(const File& file, const DiskAccess& transfer) {
  const Run& part = transfer.part();
  const Buffering buffering = file.hints.buffering(transfer.direction());
  if (buffering == Buffering::kDisable || file.exclusion != Exclusion::kNone ||
      file.comm->size() == 1 || part.size == 0 || !transfer.view().ascends(part)) {
    return true;
  }
  if (buffering == Buffering::kEnable) return false;
  const Count range = transfer.view().range(part).size;
  const Count step = file.storage.step(transfer.direction());
  if (!file.one_cache) return range == part.size && part.size >= step;
  // The page cache is a buffer that the ranks share already. It is slow only where they would pass
  // many of its lines back and forth.
  return range == part.size || transfer.view().mean_run() >= step ||
         std::cmp_less(range, file.comm->team.tunables->file_local_two_phase_from);
}

Summary Summary::of(const DiskAccess& transfer) {
  const Run& part = transfer.part();
  const Run range = transfer.view().range(part);
  return {range.start, range.end(), part.size, 1, range.size != part.size};
}

void Summary::merge(const Summary& later) {
  interleaved |= later.interleaved || (start < later.end && later.start < end);
  start = std::min(start, later.start);
  end = std::max(end, later.end);
  size = std::min(size + later.size, kMaxOffset);
  ranks += later.ranks;
  has_holes |= later.has_holes;
  failed |= later.failed;
}

std::optional<Domains> domains_for(const File& file, Direction direction, const Summary& all) {
  const Hints& hints = file.hints;
  if (all.ranks == 0) return {};
  if (hints.buffering(direction) != Buffering::kEnable && !pays(file, all)) return {};
  const auto first = [&](int count) { return std::span(file.candidates).first(count); };

  const Count most = std::min(hints.buffer_size, file.one_cache ? kLargestLocalStripe : kMaxOffset);
  Count unit = hints.striping.unit;
  if (unit == 0) unit = std::min(file.one_cache ? kLocalUnit : kUsualUnit, most);
  while (unit > most) unit /= 2;
  if (direction == Direction::kWrite && hints.striping.factor > 1) {
    return Domains{first(aggregators_for_devices(hints.aggregators, hints.striping.factor)), 0,
                   unit};
  }
  const Offset origin = all.start / unit * unit;
  const Count units = std::min((all.end - origin - 1) / hints.aggregators / unit + 1, most / unit);
  return Domains{first(hints.aggregators), origin, units * unit};
}

}  // namespace railmpi::mpi::file
