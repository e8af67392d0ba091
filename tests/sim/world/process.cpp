#include "sim/world/process.hpp"

#include <fcntl.h>

#include "sim/world/world.hpp"

namespace railmpi::sim {
namespace {

Process* running = nullptr;

struct TimedCall final : BackgroundCall {
  TimedCall(EventLoop& loop, std::function<void()> done) : timer(loop, std::move(done)) {}

  Timer timer;
};

}  // namespace

Process::Process(World& world, int host, std::string name, std::function<void(Process&)> program)
    : world_(world),
      scheduler_(world.scheduler()),
      host_(host),
      name_(std::move(name)),
      fiber_([this, program = std::move(program)] { run(program); }) {
  resume_at(scheduler_.now() + scheduler_.random().between(0us, 20us));
}

Process& Process::current() { return *running; }

void Process::run(const std::function<void(Process&)>& program) {
  try {
    if (!scheduler_.failed()) program(*this);
  } catch (const Killed&) {
    return;
  } catch (const std::exception& error) {
    scheduler_.fail(fmt::format("{}: {}", name_, error.what()));
  }
}

Instant Process::now() {
  // A loop that waits for the clock alone must end.
  scheduler_.spend(20ns);
  return scheduler_.now();
}

bool Process::dispatch(Duration patience) {
  const Instant limit = patience == kForever ? Instant::max() : scheduler_.now() + patience;
  while (!interrupted_ && !has_work(Urgency::kData) && scheduler_.now() < limit) {
    wait_for_event(limit);
  }
  const bool interrupted = std::exchange(interrupted_, false);
  return run_ready(Urgency::kData) || interrupted;
}

void Process::yield() {
  // Now and then the kernel runs something else for a while.
  Random& random = scheduler_.random();
  sleep(random.below(500) == 0 ? random.between(10us, 300us)
                               : random.between(200ns, world_.longest_yield));
  if (wake_ && has_work(Urgency::kControl)) wake_();
}

std::unique_ptr<BackgroundCall> Process::run_aside(std::function<void()> work,
                                                   std::function<void()> done) {
  background_call_time_ = scheduler_.random().between(5us, 50us);
  work();
  auto background_call = std::make_unique<TimedCall>(*this, std::move(done));
  background_call->timer.start(std::exchange(background_call_time_, std::nullopt).value());
  return background_call;
}

void Process::block(Duration time) {
  if (background_call_time_) {
    *background_call_time_ += time;
  } else {
    sleep(time);
  }
}

void Process::sleep(Duration time) {
  resume_at(scheduler_.now() + time);
  suspend();
}

void Process::compute(Duration time, const std::function<void()>& serve) {
  const Instant end = scheduler_.now() + time;
  while (scheduler_.now() < end) {
    if (has_work(service_urgency)) {
      sleep(scheduler_.random().between(5us, 100us));
      serve();
    } else {
      wait_for_event(end);
    }
  }
}

void Process::interrupt() {
  interrupted_ = true;
  if (waiting_) resume_at(scheduler_.now() + scheduler_.random().between(1us, 20us));
}

void Process::set_ready(int fd, bool ready) {
  if (!ready) {
    ready_.erase(fd);
  } else if (ready_.insert(fd).second && waiting_) {
    resume_at(scheduler_.now() + scheduler_.random().between(1us, 20us));
  }
}

void Process::kill() {
  while (!finished()) resume();
}

void Process::resume() {
  ++turn_;
  running = this;
  if (on_resume) on_resume();
  fiber_.resume();
  running = nullptr;
}

void Process::resume_at(Instant when) {
  scheduler_.at(when, [this, turn = turn_] {
    if (turn == turn_) resume();
  });
}

void Process::suspend() {
  // The record of exceptions in flight belongs to the thread, which all fibers share.
  if (std::uncaught_exceptions() > 0) return;
  if (!scheduler_.failed()) fiber_.suspend();
  if (scheduler_.failed()) throw Killed{};
}

void Process::wait_for_event(Instant limit) {
  limit = std::min(limit, earliest_deadline().value_or(limit));
  if (limit != Instant::max()) resume_at(limit);
  waiting_ = true;
  suspend();
  waiting_ = false;
}

std::vector<int> Process::ready(Urgency least) const {
  std::vector<int> found;
  for (const int fd : ready_) {
    const auto watch = watched_.find(fd);
    if (watch != watched_.end() && watch->second >= least) found.push_back(fd);
  }
  return found;
}

bool Process::has_work(Urgency least) const {
  return earliest_deadline().value_or(Instant::max()) <= scheduler_.now() || !ready(least).empty();
}

bool Process::run_ready(Urgency least) {
  std::vector<int> due = ready(least);
  const bool any = !due.empty();
  // A Watch must also stand being called for nothing.
  Random& random = scheduler_.random();
  if (!watched_.empty() && random.percent(2)) {
    const auto& [fd, urgency] = *std::next(watched_.begin(), random.below(watched_.size()));
    if (urgency >= least) due.push_back(fd);
  }
  for (const int fd : due) run_watch(fd);
  return run_due_timers() || any;
}

Descriptor::Descriptor(Process& owner)
    : owner_(owner),
      file_(Fd::checked(open("/dev/null", O_RDONLY | O_CLOEXEC), "open a descriptor")) {}

int Descriptor::read_nothing() const {
  if ((fcntl(number(), F_GETFL) & O_NONBLOCK) == 0) {
    owner_.world().violation("a read of a descriptor blocks for ever");
  }
  errno = EAGAIN;
  return -1;
}

}  // namespace railmpi::sim
