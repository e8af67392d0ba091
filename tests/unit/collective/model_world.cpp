#include "unit/collective/model_world.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>

namespace railmpi::collective {
namespace {

bool overlap(const Buffer& one, const Buffer& other) {
  return one.size != 0 && other.size != 0 && one.base < other.base + other.size &&
         other.base < one.base + one.size;
}

struct Rank {
  Team team;
  Schedule schedule;
  std::size_t next = 0;
  std::size_t sent = 0;
  // Since the last wait: all transfers, and those that have not met their partner.
  std::vector<const Step*> started;
  std::vector<const Step*> unmatched;
};

void expect_no_conflict(const Rank& rank, const Step& step) {
  const Buffer right{const_cast<std::byte*>(step.right), step.right != nullptr ? step.to.size : 0};
  for (const Step* transfer : rank.started) {
    if (overlap(step.to, transfer->from) || overlap(step.to, transfer->to) ||
        overlap(step.from, transfer->to) || overlap(right, transfer->to)) {
      ADD_FAILURE() << "rank " << rank.team.rank << ", step " << rank.next << ": buffer in use";
    }
  }
}

void match(Rank& rank, const Step& step, Rank& partner) {
  const bool sends = step.action == Action::kSend;
  const auto other =
      std::find_if(partner.unmatched.begin(), partner.unmatched.end(), [&](const Step* candidate) {
        return candidate->rank == rank.team.rank && (candidate->action == Action::kSend) != sends;
      });
  if (other == partner.unmatched.end()) return rank.unmatched.push_back(&step);

  const Buffer& from = sends ? step.from : (*other)->from;
  const Buffer& to = sends ? (*other)->to : step.to;
  partner.unmatched.erase(other);
  ASSERT_EQ(from.size, to.size);
  datatype::copy(from, to, from.size);
}

// Says whether the rank could take a step.
bool step_once(std::deque<Rank>& world, Rank& rank, const datatype::Reduction& reduction) {
  if (rank.next == rank.schedule.steps().size()) return false;
  const Step& step = rank.schedule.steps()[rank.next];
  expect_no_conflict(rank, step);
  if (step.action == Action::kWait) {
    if (!rank.unmatched.empty()) return false;
    rank.started.clear();
  } else if (step.action == Action::kCopy) {
    EXPECT_LE(step.from.size, step.to.size);
    EXPECT_FALSE(overlap(step.from, step.to));
    datatype::copy(step.from, step.to, step.from.size);
  } else if (step.action == Action::kCombine) {
    reduction.combine(step.from.base, step.right, step.to.base, step.to.size);
  } else {
    rank.sent += step.action == Action::kSend ? 1 : 0;
    rank.started.push_back(&step);
    match(rank, step, world.at(step.rank));
  }
  ++rank.next;
  return true;
}

}  // namespace

std::size_t run_everywhere(int ranks, const datatype::Reduction& reduction,
                           const std::function<void(Schedule&)>& plan) {
  const engine::PeerList peers(0, ranks);
  std::deque<Rank> world(ranks);
  for (int index = 0; index < ranks; ++index) {
    world[index].team = {.rank = index, .local = &peers};
    world[index].schedule.plan(world[index].team, plan);
  }
  for (bool moved = true; moved;) {
    moved = false;
    for (Rank& rank : world) {
      while (step_once(world, rank, reduction)) moved = true;
    }
  }
  std::size_t most_sent = 0;
  for (const Rank& rank : world) {
    EXPECT_TRUE(rank.next == rank.schedule.steps().size() && rank.unmatched.empty())
        << "rank " << rank.team.rank << " is stuck at step " << rank.next;
    most_sent = std::max(most_sent, rank.sent);
  }
  return most_sent;
}

}  // namespace railmpi::collective
