#include "launcher/agent/roll_call.hpp"

#include "base/system/process_table.hpp"

namespace railmpi::launcher {

bool is_stopped(pid_t process) {
  const char state = read_process(process).value_or(ProcessEntry()).state;
  return state == 'T' || state == 't';
}

RollCall::RollCall(EventLoop& loop, std::uint64_t number, inspect::Report finalized, SendEvent send)
    : number_(number),
      traffic_(std::move(finalized)),
      send_(std::move(send)),
      timer_(loop, [this] { conclude(); }) {}

void RollCall::enter(int rank, pid_t process, inspect::RankStatus::State state) {
  ranks_[rank].state = state;
  ranks_[rank].process = process;
  if (state == inspect::RankStatus::State::kSilent) awaited_.insert(rank);
}

void RollCall::all_entered() { timer_.start(awaited_.empty() ? Duration() : kRankPatience); }

void RollCall::take_answer(int rank, ByteReader answer) {
  if (awaited_.erase(rank) == 0) return;
  traffic_.add_packed(answer.get_sized());
  const int process = ranks_[rank].process;
  ranks_[rank] = inspect::RankStatus::unpack(answer.rest());
  ranks_[rank].process = process;
  if (awaited_.empty()) timer_.start({});
}

void RollCall::conclude() {
  awaited_.clear();
  ByteWriter roll;
  roll.put(number_).put_sized(traffic_.pack());
  for (const auto& [rank, status] : ranks_) roll.put(rank).put_sized(status.pack());
  send_(Event::kRoll, roll.view());
}

}  // namespace railmpi::launcher
