#include "unit/collective/model_world.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "collective/node/board_steps.hpp"
#include "collective/node/pass_moves.hpp"

namespace railmpi::collective {

struct ModelRank {
  std::shared_ptr<const Hierarchy> hierarchy;
  Team team;
  std::unique_ptr<TeamBoards> boards;
  std::unique_ptr<Schedule> schedule = std::make_unique<Schedule>();
  std::size_t planned = 0;
  bool is_done = false;
  std::size_t next = 0;
  std::optional<CountingBoard> in_pass;
  // Since the last wait: all transfers, and those that have not met their partner.
  std::vector<const Step*> started;
  std::vector<const Step*> unmatched;
  // Whom it has heard of, whom it will have after the next wait, and whom each send tells of.
  std::set<int> heard_of;
  std::set<int> hearing_of;
  std::map<const Step*, std::set<int>> news;
  std::size_t sends = 0;
  std::set<int> network_peers;
};

namespace {

bool overlap(const Buffer& one, const Buffer& other) {
  return one.size != 0 && other.size != 0 && one.base < other.base + other.size &&
         other.base < one.base + one.size;
}

void expect_no_conflict(const ModelRank& rank, const Step& step) {
  const Buffer right{const_cast<std::byte*>(step.right), step.right != nullptr ? step.to.size : 0};
  for (const Step* transfer : rank.started) {
    if (overlap(step.to, transfer->from) || overlap(step.to, transfer->to) ||
        overlap(step.from, transfer->to) || overlap(right, transfer->to)) {
      ADD_FAILURE() << "rank " << rank.team.rank << ", step " << rank.next << ": buffer in use";
    }
  }
}

void match(ModelRank& rank, const Step& step, ModelRank& partner) {
  const bool sends = step.action == Action::kSend;
  const auto other =
      std::find_if(partner.unmatched.begin(), partner.unmatched.end(), [&](const Step* candidate) {
        return partner.planned == rank.planned && candidate->rank == rank.team.rank &&
               (candidate->action == Action::kSend) != sends;
      });
  if (other == partner.unmatched.end()) return rank.unmatched.push_back(&step);

  const Buffer& from = sends ? step.from : (*other)->from;
  const Step& receive = sends ? **other : step;
  const Buffer& to = receive.to;
  (sends ? partner : rank).hearing_of.merge(sends ? rank.news[&step] : partner.news[*other]);
  partner.unmatched.erase(other);
  ASSERT_LE(from.size, to.size);
  if (receive.action != Action::kReceiveAtMost) {
    ASSERT_EQ(from.size, to.size);
  }
  datatype::copy(from, to, from.size);
  (sends ? partner : rank).schedule->check_size(receive, from.size);
}

// Says whether all its transfers are over.
bool drain(ModelRank& rank) {
  if (!rank.unmatched.empty()) return false;
  rank.started.clear();
  rank.heard_of.merge(rank.hearing_of);
  return true;
}

}  // namespace

ModelWorld::ModelWorld(Cluster cluster)
    : cluster_(std::move(cluster)),
      peers_(0, static_cast<int>(cluster_.host_of_rank.size())),
      random_(cluster_.seed),
      ranks_(peers_.size()) {
  const std::vector<int>& hosts = cluster_.host_of_rank;
  cluster_.places.resize(hosts.size());
  for (int index = 0; index < peers_.size(); ++index) {
    ModelRank& rank = ranks_[index];
    rank.hierarchy = Hierarchy::of(peers_.size(), index, [&](int other) { return hosts[other]; });
    rank.team = {.rank = index,
                 .local = &peers_,
                 .hierarchy = rank.hierarchy.get(),
                 .on_one_host = std::ranges::count(hosts, hosts[0]) == peers_.size(),
                 .tunables = &cluster_.tunables};
  }
  if (cluster_.has_boards) open_boards();
}

ModelWorld::~ModelWorld() = default;

void ModelWorld::open_boards() {
  std::map<int, std::vector<int>> ranks_of_host;
  for (int rank = 0; rank < peers_.size(); ++rank)
    ranks_of_host[cluster_.host_of_rank[rank]].push_back(rank);
  for (const auto& [host, members] : ranks_of_host) {
    const auto size = static_cast<int>(members.size());
    if (size == 1) continue;
    const Mapping& memory =
        memory_.emplace_back(Mapping::anonymous(Board::size_for(size, cluster_.tunables)));
    std::vector<std::unique_ptr<Board>> boards;
    for (int own = 0; own < size; ++own) {
      const Seat seat{cluster_.places[members[own]], cluster_.crowded};
      boards.push_back(std::make_unique<Board>(memory.bytes(), size, own, seat, cluster_.tunables));
    }
    for (int own = 0; own < size; ++own) {
      ModelRank& rank = ranks_[members[own]];
      ASSERT_TRUE(boards[own]->settle({}));
      rank.boards = std::make_unique<TeamBoards>(std::make_shared<BoardCommons>());
      rank.boards->blocking.adopt(std::move(boards[own]));
      rank.team.boards = rank.boards.get();
    }
  }
}

// Says whether the rank got any further.
bool ModelWorld::take_pass(ModelRank& rank, const Step& step) {
  Board& board = rank.boards->blocking.board();
  Pass& pass = rank.schedule->board_steps()->stage(step.rank).pass;
  const bool starts = !rank.in_pass;
  if (starts) {
    pass.start(board, rank.schedule->folder());
    rank.in_pass.emplace(board, ledger_);
  } else if (!board.is_worth_another_try()) {
    return false;
  }
  if (!pass.advance(*rank.in_pass)) return true;
  if (pass.mismatch()) misled_.insert(rank.team.rank);
  rank.in_pass.reset();
  ++rank.next;
  return true;
}

// Says whether the rank could take a step.
bool ModelWorld::step_once(ModelRank& rank) {
  const Step& step = rank.schedule->steps()[rank.next];
  expect_no_conflict(rank, step);
  if (step.action == Action::kReceiveOperand) expect_no_conflict(rank, (&step)[2]);
  if (step.action == Action::kPass) return drain(rank) && take_pass(rank, step);
  if (step.action == Action::kWait) {
    if (!drain(rank)) return false;
  } else if (step.action == Action::kCopy) {
    EXPECT_LE(step.from.size, step.to.size);
    EXPECT_FALSE(overlap(step.from, step.to));
    datatype::copy(step.from, step.to, step.from.size);
  } else if (step.action == Action::kCompute && step.follows_root) {
    if (rank.schedule->short_size() != SIZE_MAX) rank.schedule->call(step);
  } else if (step.action == Action::kCompute || step.action == Action::kPlanRest) {
    EXPECT_TRUE(rank.started.empty()) << "it might touch any buffer";
    rank.schedule->call(step);
  } else if (step.action == Action::kCombine) {
    rank.schedule->reduction().combine(step.from.base, step.right, step.to.base, step.to.size);
  } else {
    if (step.action == Action::kSend) {
      rank.news[&step] = rank.heard_of;
      ++rank.sends;
    }
    if (cluster_.host_of_rank.at(step.rank) != cluster_.host_of_rank[rank.team.rank])
      rank.network_peers.insert(step.rank);
    rank.started.push_back(&step);
    match(rank, step, ranks_.at(step.rank));
  }
  ++rank.next;
  return true;
}

// Each rank in turn goes as far as it can. One of them is held back until no other can move.
void ModelWorld::take_steps(const std::vector<Plan>& plans, int absent) {
  const auto go_on = [&](ModelRank& rank) {
    if (rank.is_done) return false;
    if (rank.planned != 0 && rank.next != rank.schedule->steps().size()) return step_once(rank);
    if (!drain(rank)) return false;
    try {
      if (rank.planned != 0) rank.schedule->check();
    } catch (const Error&) {
      misled_.insert(rank.team.rank);
    }
    rank.is_done = rank.planned == plans.size();
    if (rank.is_done) return true;
    rank.schedule->clear();
    rank.schedule->plan(rank.team, plans[rank.planned++], Manner::kBlocking, Boards::kUsed);
    rank.next = 0;
    return true;
  };
  misled_.clear();
  std::vector<ModelRank*> order;
  for (ModelRank& rank : ranks_) {
    rank.planned = 0;
    rank.is_done = false;
    rank.news.clear();
    rank.sends = 0;
    rank.network_peers.clear();
    rank.heard_of = {rank.team.rank};
    if (rank.team.rank != absent) order.push_back(&rank);
  }
  const ModelRank* laggard = &ranks_[random_() % ranks_.size()];
  for (int idle_rounds = 0; idle_rounds < 2;) {
    std::ranges::shuffle(order, random_);
    bool moved = false;
    for (ModelRank* rank : order) {
      while ((rank != laggard || idle_rounds != 0) && go_on(*rank)) moved = true;
    }
    idle_rounds = moved ? 0 : idle_rounds + 1;
  }
}

Sent ModelWorld::run(const std::vector<Plan>& plans) {
  take_steps(plans, -1);
  const std::vector<int>& hosts = cluster_.host_of_rank;
  Sent sent;
  sent.fewest_heard_of = peers_.size();
  for (const ModelRank& rank : ranks_) {
    EXPECT_TRUE(rank.is_done) << "rank " << rank.team.rank << " is stuck at step " << rank.next
                              << " of collective " << rank.planned;
    sent.most = std::max(sent.most, rank.sends);
    sent.most_network_peers = std::max(sent.most_network_peers, rank.network_peers.size());
    sent.most_steps = std::max(sent.most_steps, rank.schedule->steps().size());
    sent.most_scratch = std::max(sent.most_scratch, rank.schedule->scratch().size());
    sent.fewest_heard_of = std::min(sent.fewest_heard_of, static_cast<int>(rank.heard_of.size()));
    for (const Step& step : rank.schedule->steps()) {
      if (step.action == Action::kSend && hosts[step.rank] != hosts[rank.team.rank])
        sent.off_host.insert(rank.team.rank);
    }
  }
  return sent;
}

Ledger::Cost ModelWorld::cost_of(const Plan& plan) {
  Ledger ledger(cluster_.places);
  ledger_ = &ledger;
  EXPECT_EQ(run(plan).most, 0) << "a message would not be counted";
  ledger_ = nullptr;
  return ledger.cost();
}

int ModelWorld::finishers_without(int absent, const Plan& plan) {
  take_steps({plan}, absent);
  return static_cast<int>(std::ranges::count_if(ranks_, &ModelRank::is_done));
}

}  // namespace railmpi::collective
