#include "mpi/io/joint_access.hpp"

#include <algorithm>

#include "mpi/core/runtime.hpp"
#include "mpi/io/file.hpp"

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

JointAccess::JointAccess(File& file, std::unique_ptr<DiskAccess> transfer, Outcome outcome,
                         Form form)
    : file_(file), transfer_(std::move(transfer)), outcome_(std::move(outcome)), form_(form) {}

void JointAccess::advance() {
  while (!done()) {
    if (paused_) return;
    if (communicating_ && !schedule_.advance()) return schedule_.awaited()->watch(file_.queue);
    if (std::exchange(communicating_, false)) schedule_.check();
    (this->*std::exchange(next_, nullptr))();
  }
  // The program may keep the request for long.
  if (outcome_.failed()) transfer_.reset();
  if (forsaken_) outcome_.end_job_if_failed();
}

void JointAccess::attend() {
  for (;;) {
    engine().wait_until([&] { return done() || chore_; });
    if (done()) return;
    outcome_.attempt(std::exchange(chore_, nullptr));
    resume();
  }
}

const Outcome& JointAccess::conclude() {
  if (transfer_) outcome_.attempt([&] { finish_transfer(); });
  return outcome_;
}

void JointAccess::forsake() {
  forsaken_ = true;
  if (done()) outcome_.end_job_if_failed();
  if (transfer_ && transfer_->calls_back()) file_.queue.conclude_later(shared_from_this());
}

template <typename Plan>
void JointAccess::run_then(Stage next, Plan&& plan) {
  schedule_.clear();
  schedule_.plan(file_.comm->team, plan);
  schedule_.start();
  communicating_ = true;
  next_ = next;
}

void JointAccess::use_disk_then(Stage next, std::function<void()> work) {
  if (form_ == Form::kBlocking) {
    return leave_to_attendant(next, [work = std::move(work)] { on_disk(work); });
  }
  next_ = next;
  paused_ = true;
  file_.backlog.add(file_.storage.device(),
                    {.work = [this, work = std::move(work)] { outcome_.attempt(work); },
                     .done = [this] { resume(); }});
}

void JointAccess::leave_to_attendant(Stage next, std::function<void()> work) {
  next_ = next;
  paused_ = true;
  chore_ = std::move(work);
}

void JointAccess::resume() {
  paused_ = false;
  file_.queue.on_done();
}

void JointAccess::finish_transfer() { status_ = std::exchange(transfer_, nullptr)->finish(); }

bool JointAccess::may_buffer() const {
  return file_.exclusion == Exclusion::kNone && file_.hints.collective_buffering &&
         file_.comm->size() > 1;
}

// A read in two phases must know where the file ends.
void JointAccess::measure() {
  if (outcome_.failed() || transfer_->direction() == Direction::kWrite || !may_buffer()) {
    return compare();
  }
  use_disk_then(&JointAccess::compare, [this] { own_.file_size = file_.storage.size(); });
}

void JointAccess::compare() {
  outcome_.attempt([&] { summarise(); });
  own_.failed = outcome_.failed();
  run_then(&JointAccess::choose,
           [&](Schedule& schedule) { plan_allgather(schedule, own_, summaries_); });
}

void JointAccess::summarise() {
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
    // Under the token, the data have moved already.
    if (file_.exclusion == Exclusion::kToken || transfer_->part().size == 0) return count();
    return use_disk_then(&JointAccess::count, [this] {
      transfer_->move_alone(file_.storage, file_.exclusion == Exclusion::kLocks);
    });
  }
  if (transfer_->direction() == Direction::kRead) {
    transfer_->stop_at(std::ranges::max(summaries_, {}, &Summary::file_size).file_size);
  }
  two_phase_.emplace(striping_for(file_, range->size), range->start, *transfer_, file_.storage);
  exchange();
}

// The range of all the ranks, if two phases are allowed and one rank's data lie in another's holes.
std::optional<Run> JointAccess::interleaved_range() {
  if (!may_buffer()) return {};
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
  two_phase_->take_stock();
  if (!two_phase_->needs_disk()) return after_stripe();
  use_disk_then(&JointAccess::after_stripe, [this] { two_phase_->use_disk(); });
}

void JointAccess::after_stripe() {
  if (!two_phase_->over()) return exchange();
  two_phase_.reset();
  count();
}

void JointAccess::count() {
  if (!transfer_->calls_back()) {
    outcome_.attempt([&] { finish_transfer(); });
  } else if (form_ == Form::kBlocking) {
    return leave_to_attendant(&JointAccess::poll, [this] { finish_transfer(); });
  }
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
  waiting_.push_back(std::move(access));
  ++instance->waiting_joint_accesses;
  engine().attach(*this);
  engine().progress();
}

void JointQueue::on_done() { engine().attach(*this); }

void JointQueue::drain() {
  engine().wait_until([&] { return waiting_.empty(); });
  for (const auto& access : std::exchange(forsaken_, {})) access->conclude().end_job_if_failed();
}

bool JointQueue::all_empty() { return instance->waiting_joint_accesses == 0; }

bool JointQueue::advance() {
  for (; !waiting_.empty(); waiting_.pop_front(), --instance->waiting_joint_accesses) {
    waiting_.front()->advance();
    if (!waiting_.front()->done()) break;
  }
  engine().detach(*this);
  return true;
}

}  // namespace railmpi::mpi::file
