#include "mpi/core/self_report.hpp"

#include <algorithm>

#include "mpi/comm/comm.hpp"
#include "mpi/comm/context.hpp"
#include "mpi/core/instance.hpp"

namespace railmpi::mpi {
namespace {

class SelfReport {
 public:
  SelfReport() : engine_(engine()), now_(engine_.loop().now()), seen_(engine_.inspect()) {}

  inspect::RankStatus take() {
    using State = inspect::RankStatus::State;
    status_.call = instance->lock.call;
    status_.threaded = runtime().threaded;
    for (const engine::Wait& wait : engine_.waits().open()) add_wait(wait);
    status_.state = !status_.blocked.empty() ? State::kWaiting
                    : seen_.program_is_away  ? State::kOutside
                                             : State::kBusy;
    if (seen_.undelivered.size() > kMostListed) {
      moves_by_itself_ = true;
    } else {
      for (const engine::PeerId peer : seen_.undelivered) {
        status_.undelivered.push_back(engine_.identity_of(peer).name);
      }
    }
    status_.reliance = !seen_.at_rest || moves_by_itself_ ? Reliance::kNobody : reliance_;
    add_unmatched();
    return std::move(status_);
  }

 private:
  using Operation = inspect::Operation;
  using Reliance = inspect::RankStatus::Reliance;
  using Want = engine::Want;

  // Past this many peers, a coarser answer errs on the side of no deadlock.
  static constexpr std::size_t kMostListed = 64;
  static constexpr std::size_t kMostOperations = 8;

  void add_wait(const engine::Wait& wait) {
    engine::Wants wants;
    wait.describe(wants);
    if (wants.empty()) moves_by_itself_ = true;
    std::vector<Operation> operations;
    for (const Want& want : wants) {
      note_reliance(want);
      if (want.kind <= Want::Kind::kMembers && operations.size() < kMostOperations) {
        operations.push_back(operation_of(want));
      }
    }
    status_.blocked.push_back({wait.call, wait.serial, now_ - wait.since, std::move(operations)});
  }

  void note_reliance(const Want& want) {
    const bool found = want.kind == Want::Kind::kProbe && engine_.probe(want.envelope);
    if (want.moving || found || want.kind == Want::Kind::kUnknown) {
      moves_by_itself_ = true;
    } else if (want.kind == Want::Kind::kTheEnd) {
      reliance_ = Reliance::kFinishing;
    } else if (const auto peer = peer_of(want)) {
      rely_on(*peer);
    } else if (const Comm* comm = want.kind == Want::Kind::kAnyRank ? nullptr : comm_of(want);
               comm != nullptr && !comm->inter()) {
      for (int rank = 0; rank < comm->size(); ++rank) rely_on(comm->peer(rank));
    } else {
      reliance_ = Reliance::kAnyRank;
    }
  }

  void rely_on(engine::PeerId peer) {
    if (status_.relies_on.size() == kMostListed) {
      reliance_ = Reliance::kAnyRank;
    } else {
      status_.relies_on.push_back(engine_.identity_of(peer).name);
    }
  }

  void add_unmatched() {
    status_.unmatched_count = seen_.unmatched_count;
    for (const Want& message : seen_.messages) {
      status_.unmatched.push_back(operation_of(message));
      status_.unmatched.back().kind = Operation::Kind::kUnreceived;
    }
    for (const Want& receive : seen_.receives) status_.unmatched.push_back(operation_of(receive));
  }

  static const Comm* comm_of(const Want& want) {
    return LiveComm::with_context(want.envelope.context);
  }

  static std::optional<engine::PeerId> peer_of(const Want& want) {
    if (want.kind == Want::Kind::kSend) return want.peer;
    const auto [context, source, tag] = want.envelope;
    if (want.kind > Want::Kind::kProbe || source < 0) return std::nullopt;
    if (is_world(context)) return source;
    const Comm* comm = comm_of(want);
    // Between two groups, a collective's message may come from either.
    if (comm == nullptr || (comm->inter() && context == comm->team.context)) return std::nullopt;
    return source < comm->partners() ? std::optional(comm->peer(source)) : std::nullopt;
  }

  static bool is_world(engine::ContextId context) { return context <= kWorldContext + 1; }

  Operation operation_of(const Want& want) const {
    const auto [context, source, tag] = want.envelope;
    const Comm* comm = comm_of(want);
    Operation operation;
    operation.kind = want.kind == Want::Kind::kSend      ? Operation::Kind::kSend
                     : want.kind == Want::Kind::kReceive ? Operation::Kind::kReceive
                     : want.kind == Want::Kind::kProbe   ? Operation::Kind::kProbe
                                                         : Operation::Kind::kCollective;
    if (const auto peer = peer_of(want)) operation.peer = engine_.identity_of(*peer).name;
    operation.in_collective = context == (comm != nullptr ? comm->team.context : kWorldContext + 1);
    if (tag >= 0 && !operation.in_collective) operation.tag = tag;
    operation.size = want.size;
    operation.moving = want.moving;
    if (comm != nullptr) {
      operation.communicator =
          comm->name.empty() ? fmt::format("a communicator of {}", comm->size()) : comm->name;
    } else if (is_world(context)) {
      operation.communicator = "MPI_COMM_WORLD";
    }
    return operation;
  }

  engine::Engine& engine_;
  Instant now_;
  engine::Inspection seen_;
  inspect::RankStatus status_;
  Reliance reliance_ = Reliance::kListedRanks;
  bool moves_by_itself_ = false;
};

}  // namespace

void report_status_when_asked() {
  engine().waits().name_call = [] { return instance->lock.call; };
  runtime().bootstrap.witness = {[] { return SelfReport().take(); },
                                 [] { return engine().traffic(); }};
}

}  // namespace railmpi::mpi
