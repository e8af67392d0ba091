#include "unit/collective/model_world.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <map>

namespace railmpi::collective {
namespace {

bool overlap(const Buffer& one, const Buffer& other) {
  return one.size != 0 && other.size != 0 && one.base < other.base + other.size &&
         other.base < one.base + one.size;
}

struct Rank {
  std::shared_ptr<const Hierarchy> hierarchy;
  Team team;
  Schedule schedule;
  std::size_t next = 0;
  // Since the last wait: all transfers, and those that have not met their partner.
  std::vector<const Step*> started;
  std::vector<const Step*> unmatched;
  // Whom it has heard of, whom it will have after the next wait, and whom each send tells of.
  std::set<int> heard_of;
  std::set<int> hearing_of;
  std::map<const Step*, std::set<int>> news;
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
  (sends ? partner : rank).hearing_of.merge(sends ? rank.news[&step] : partner.news[*other]);
  partner.unmatched.erase(other);
  ASSERT_EQ(from.size, to.size);
  datatype::copy(from, to, from.size);
}

// Says whether the rank could take a step.
bool step_once(std::deque<Rank>& world, Rank& rank, const datatype::Reduction& reduction) {
  if (rank.next == rank.schedule.steps().size()) return false;
  const Step& step = rank.schedule.steps()[rank.next];
  expect_no_conflict(rank, step);
  if (step.action == Action::kReceiveOperand) expect_no_conflict(rank, (&step)[2]);
  if (step.action == Action::kWait) {
    if (!rank.unmatched.empty()) return false;
    rank.started.clear();
    rank.heard_of.merge(rank.hearing_of);
  } else if (step.action == Action::kCopy) {
    EXPECT_LE(step.from.size, step.to.size);
    EXPECT_FALSE(overlap(step.from, step.to));
    datatype::copy(step.from, step.to, step.from.size);
  } else if (step.action == Action::kCombine) {
    reduction.combine(step.from.base, step.right, step.to.base, step.to.size);
  } else {
    if (step.action == Action::kSend) rank.news[&step] = rank.heard_of;
    rank.started.push_back(&step);
    match(rank, step, world.at(step.rank));
  }
  ++rank.next;
  return true;
}

}  // namespace

Sent run_everywhere(const std::vector<int>& host_of_rank, const datatype::Reduction& reduction,
                    const std::function<void(Schedule&)>& plan) {
  const int ranks = static_cast<int>(host_of_rank.size());
  const engine::PeerList peers(0, ranks);
  std::deque<Rank> world(ranks);
  for (int index = 0; index < ranks; ++index) {
    world[index].hierarchy =
        Hierarchy::of(ranks, index, [&](int rank) { return host_of_rank[rank]; });
    world[index].team = {.rank = index, .local = &peers, .hierarchy = world[index].hierarchy.get()};
    world[index].team.in_shared_memory = std::ranges::max(host_of_rank) == 0;
    world[index].heard_of = {index};
    world[index].schedule.plan(world[index].team, plan);
  }
  for (bool moved = true; moved;) {
    moved = false;
    for (Rank& rank : world) {
      while (step_once(world, rank, reduction)) moved = true;
    }
  }
  Sent sent;
  sent.fewest_heard_of = ranks;
  for (Rank& rank : world) {
    EXPECT_TRUE(rank.next == rank.schedule.steps().size() && rank.unmatched.empty())
        << "rank " << rank.team.rank << " is stuck at step " << rank.next;
    sent.most = std::max(sent.most, rank.news.size());
    rank.heard_of.merge(rank.hearing_of);
    sent.fewest_heard_of = std::min(sent.fewest_heard_of, static_cast<int>(rank.heard_of.size()));
    for (const Step& step : rank.schedule.steps()) {
      if (step.action == Action::kSend && host_of_rank[step.rank] != host_of_rank[rank.team.rank]) {
        sent.off_host.insert(rank.team.rank);
      }
    }
  }
  return sent;
}

}  // namespace railmpi::collective
