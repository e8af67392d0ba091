#include "collective/node/flag_exchange.hpp"

#include "collective/collectives.hpp"
#include "datatype/types/constructors.hpp"
#include "engine/engine.hpp"

namespace railmpi::collective {
namespace {

constexpr std::uint64_t kNoPair = UINT64_MAX;

std::uint64_t take_pair(std::span<FlagPair> own, int readers) {
  for (std::size_t number = 0; number < own.size(); ++number) {
    FlagPair& pair = own[number];
    if (pair.readers.load(std::memory_order_acquire) != 0) continue;
    pair.readers.store(readers, std::memory_order_relaxed);
    for (Flag& flag : pair.flags) flag.serial.store(0, std::memory_order_relaxed);
    return number;
  }
  return kNoPair;
}

}  // namespace

// Each rank leaves for itself, since a slow one may have yet to read the last flags.
FlagExchange::~FlagExchange() {
  for (const Member& member : members_)
    member.pair->readers.fetch_sub(1, std::memory_order_release);
}

bool FlagExchange::try_set_up(Team& team, SchedulePool& pool) {
  if (++calls_ <= kCallsBeforeSetup) return false;
  if (team.inter() || !team.in_shared_memory || team.size() < 2 ||
      team.size() > team.tunables->flag_exchange_ranks)
    return false;

  RAILMPI_ASSERT(team.size() <= kMostMembers);
  const auto endpoint_to = [&](int rank) {
    return &team.engine->local_endpoint((*team.local)[rank]);
  };
  const std::span<FlagPair> self = flag_pairs_in(*endpoint_to(team.rank)->shared_area());
  const std::uint64_t own = take_pair(self, team.size());
  std::vector<std::uint64_t> pairs(team.size());
  const datatype::TypePtr type = datatype::make_predefined(datatype::Predefined::kUint64T);
  pool.run(team, [&](Schedule& schedule) {
    allgather(schedule, Buffer::of(bytes_of(own)), {pairs.data(), 1, *type});
  });
  if (std::ranges::max(pairs) == kNoPair) {
    if (own != kNoPair) self[own].readers.store(0, std::memory_order_relaxed);
    return false;
  }
  for (int rank = 0; rank < team.size(); ++rank) {
    const std::shared_ptr<transport::SharedArea> area = endpoint_to(rank)->shared_area();
    members_.push_back({{area, &flag_pairs_in(*area)[pairs[rank]]}, endpoint_to(rank)});
  }
  return true;
}

// A rank that has seen everyone's flag knows that all have read the one before.
void FlagExchange::meet(const Team& team, ByteView value) {
  Flag& own = members_[team.rank].pair->flags[++serial_ % 2];
  copy_bytes(own.contents.data(), value.data(), value.size());
  own.size = static_cast<std::uint32_t>(value.size());
  own.serial.store(serial_, std::memory_order_release);
  const int size = static_cast<int>(members_.size());
  for (int rank = 0; rank < size; ++rank) {
    if (rank != team.rank) members_[rank].endpoint->wake_if_asleep();
  }

  // The last to come would otherwise never poll.
  team.engine->progress();
  int awaited = 0;
  team.engine->wait_for_source(
      {team.context, engine::kAnySource, 0},
      [&] {
        while (awaited < size &&
               flag_of(awaited).serial.load(std::memory_order_acquire) == serial_) {
          ++awaited;
        }
        return awaited == size;
      },
      [&](engine::Wants& wants) {
        if (awaited == size) return;
        const bool has_come = flag_of(awaited).serial.load(std::memory_order_acquire) == serial_;
        wants.push_back(
            {engine::Want::Kind::kReceive, {team.context, awaited, 0}, 0, value.size(), has_come});
      });
}

void FlagExchange::barrier(const Team& team) { meet(team, {}); }

void FlagExchange::allreduce(const Team& team, const datatype::Reduction& reduction, ByteView in,
                             std::byte* out) {
  meet(team, in);
  const int size = static_cast<int>(members_.size());
  // Copies, which are aligned for any type and which a function of the program's may write to.
  alignas(kCacheLine) std::array<std::array<std::byte, kCacheLine>, kMostMembers> values;
  const int corners = static_cast<int>(std::bit_floor(members_.size()));
  const int pairs = size - corners;
  for (int rank = 0; rank < size; ++rank) {
    const Flag& flag = flag_of(rank);
    if (flag.size != in.size()) fail_for_mismatch(rank, flag.size, in.size());
    std::memcpy(values[rank].data(), flag.contents.data(), Flag::kLargest);
  }
  const auto absorb = [&](int left, int right) {
    reduction.combine(values[left].data(), values[right].data(), values[left].data(), in.size());
  };
  // As in a Hypercube: the first few ranks pair up, and then corners merge with their neighbours.
  const auto rank_at = [&](int corner) { return corner + std::min(corner, pairs); };
  for (int pair = 0; pair < pairs; ++pair) absorb(2 * pair, 2 * pair + 1);
  for (int width = 1; width < corners; width *= 2) {
    for (int corner = 0; corner < corners; corner += 2 * width)
      absorb(rank_at(corner), rank_at(corner + width));
  }
  copy_bytes(out, values[0].data(), in.size());
}

}  // namespace railmpi::collective
