#include "mpi/file/joint_access.hpp"

#include <algorithm>

#include "mpi/file/file.hpp"
#include "mpi/runtime.hpp"

namespace railmpi::mpi::file {
namespace {

// Stripes are multiples of this if the buffer allows, so that aggregators share no block of a file.
constexpr std::size_t kStripeUnit = kMiB;

Striping striping_for(const File& file, Count range_size) {
  const int count = file.hints.aggregators;
  const auto share = static_cast<Count>(round_up((range_size - 1) / count + 1, kStripeUnit));
  return {{file.candidates.begin(), file.candidates.begin() + count},
          std::min(share, file.hints.buffer_size)};
}

}  // namespace

JointAccess::JointAccess(File& file, std::unique_ptr<Transfer> transfer, Outcome outcome)
    : file_(file), transfer_(std::move(transfer)), outcome_(std::move(outcome)) {}

bool JointAccess::advance() {
  bool active = false;
  for (; !done() && (!communicating_ || schedule_.advance()); active = true) {
    if (std::exchange(communicating_, false)) schedule_.check();
    (this->*std::exchange(next_, nullptr))();
  }
  // The program may keep the request for long.
  if (done()) transfer_.reset();
  return active;
}

template <typename Plan>
void JointAccess::run_then(Stage next, Plan&& plan) {
  schedule_.clear();
  schedule_.plan(file_.comm->team, plan);
  schedule_.start();
  communicating_ = true;
  next_ = next;
}

void JointAccess::compare() {
  outcome_.attempt([&] { summarise(); });
  own_.failed = outcome_.failed();
  run_then(&JointAccess::choose,
           [&](Schedule& schedule) { plan_allgather(schedule, own_, summaries_); });
}

void JointAccess::summarise() {
  if (transfer_->direction() == Direction::kRead) own_.file_size = file_.storage.size();
  const Run& part = transfer_->part();
  if (part.size == 0) return;
  own_.range = transfer_->view().range(part);
  own_.has_holes = own_.range.size != part.size;
  own_.ascends = transfer_->view().ascends(part);
}

void JointAccess::choose() {
  if (std::ranges::any_of(summaries_, &Summary::failed)) return poll();
  const std::optional<Run> range = interleaved_range();
  if (!range) {
    outcome_.attempt([&] {
      transfer_->move_alone(file_.storage, file_.atomic);
      status_ = transfer_->finish();
    });
    return poll();
  }
  if (transfer_->direction() == Direction::kRead) {
    transfer_->stop_at(std::ranges::max(summaries_, {}, &Summary::file_size).file_size);
  }
  two_phase_.emplace(striping_for(file_, range->size), range->start, *transfer_, file_.storage,
                     outcome_);
  exchange();
}

// The range of all the ranks, if two phases are allowed and one rank's data lie in another's holes.
std::optional<Run> JointAccess::interleaved_range() {
  if (file_.atomic || !file_.hints.collective_buffering) return {};
  if (!std::ranges::all_of(summaries_, &Summary::ascends)) return {};
  if (std::ranges::none_of(summaries_, &Summary::has_holes)) return {};

  std::vector<Run> ranges;
  for (const Summary& summary : summaries_) {
    if (summary.range.size != 0) ranges.push_back(summary.range);
  }
  std::ranges::sort(ranges, {}, &Run::start);
  bool interleaved = false;
  Offset end = 0;
  for (const Run& range : ranges) {
    interleaved |= range.start < end;
    end = std::max(end, range.end());
  }
  if (!interleaved) return {};
  return Run{ranges.front().start, end - ranges.front().start};
}

void JointAccess::exchange() {
  run_then(&JointAccess::after_exchange, [&](Schedule& schedule) { two_phase_->plan(schedule); });
}

void JointAccess::after_exchange() {
  if (two_phase_->take_stock()) return exchange();
  two_phase_.reset();
  outcome_.attempt([&] { status_ = transfer_->finish(); });
  poll();
}

void JointAccess::poll() {
  run_then(&JointAccess::after_poll, [&](Schedule& schedule) { outcome_.plan_poll(schedule); });
}

void JointAccess::after_poll() {
  if (!outcome_.anyone_failed()) return;
  run_then(&JointAccess::after_cause, [&](Schedule& schedule) { outcome_.plan_cause(schedule); });
}

void JointAccess::after_cause() { outcome_.adopt(file_.comm->rank()); }

void JointQueue::add(std::shared_ptr<JointAccess> access) {
  const EngineAccess engine;
  waiting_.push_back(std::move(access));
  engine->attach(*this);
  engine->progress();
}

void JointQueue::drain() {
  const EngineAccess engine;
  engine->wait_until([&] { return waiting_.empty(); });
}

bool JointQueue::advance() {
  bool active = false;
  for (; !waiting_.empty(); waiting_.pop_front()) {
    active |= waiting_.front()->advance();
    if (!waiting_.front()->done()) return active;
  }
  runtime->engine->detach(*this);
  return active;
}

}  // namespace railmpi::mpi::file
