#include "mpi/file/access.hpp"

#include "mpi/runtime.hpp"

namespace railmpi::mpi::file {
namespace {

// A smaller access is not worth waking another thread for.
constexpr Count kLeastInBackground = 64 * kKiB;

bool is_collective(const Call& call) {
  return call.manner == Manner::kAll || call.manner == Manner::kOrdered;
}

// What is wrong here is wrong on every rank.
void check_mode(const File& file, const Call& call) {
  file.require(call.direction);
  if (call.manner == Manner::kAlone || call.manner == Manner::kAll) file.require_random_access();
}

void place(File& file, const Call& call, Transfer& transfer) {
  if (call.offset) return transfer.place_at(*call.offset);
  if (call.manner == Manner::kShared) {
    return transfer.place_at(file.shared_pointer.take(transfer.etypes()));
  }
  transfer.place_at(file.position);
  file.position += transfer.etypes();
}

Status move_alone(Transfer& transfer, Storage& storage, bool atomic) {
  transfer.move_alone(storage, atomic);
  return transfer.finish();
}

// Only an ordered access waits for other ranks here, and MPI has no nonblocking form of that.
std::shared_ptr<JointAccess> start_jointly(File& file, const Call& call, const Data& data) {
  Outcome outcome;
  std::unique_ptr<Transfer> transfer;
  outcome.attempt([&] { transfer = std::make_unique<Transfer>(file.view, call.direction, data); });
  if (call.manner == Manner::kOrdered) {
    file.queue.drain();
    const Offset position = file.shared_pointer.take_in_order(transfer ? transfer->etypes() : 0);
    outcome.attempt([&] { transfer->place_at(position); });
  } else {
    outcome.attempt([&] { place(file, call, *transfer); });
  }
  auto access = std::make_shared<JointAccess>(file, std::move(transfer), std::move(outcome));
  file.queue.add(access);
  return access;
}

Status wait_for(const JointAccess& access) {
  const EngineAccess engine;
  engine->wait_until([&] { return access.done(); });
  access.outcome().check();
  return access.status();
}

// An access cannot be taken back, so it always runs to its end.
class Uncancellable : public Activity {
 public:
  void cancel() final {}
};

class Lone final : public Uncancellable {
 public:
  Lone(File& file, const Call& call, const Data& data)
      : file_(file), transfer_(file.view, call.direction, data) {
    place(file, call, transfer_);
    job_.work = [this, &storage = file.storage, atomic = file.atomic] {
      outcome_.attempt([&] { status_ = move_alone(transfer_, storage, atomic); });
    };
  }

  void start() override {
    // Locks do not tell one opening's threads apart, and only the program's may call it back.
    const bool calls_back = transfer_.direction() == Direction::kRead && transfer_.converts();
    if (transfer_.part().size >= kLeastInBackground && !file_.atomic && !calls_back) {
      file_.worker.add(job_);
    } else {
      job_.work();
      job_.done = true;
    }
  }
  bool done() override { return job_.done; }
  void conclude(bool /*watches*/) override { outcome_.check(); }
  Status status() const override { return status_; }

 private:
  File& file_;
  Transfer transfer_;
  Worker::Job job_;
  Outcome outcome_;
  Status status_;
};

class Queued final : public Uncancellable {
 public:
  explicit Queued(std::shared_ptr<JointAccess> access) : access_(std::move(access)) {}

  void start() override {}
  bool done() override { return access_->done(); }
  void conclude(bool /*watches*/) override { access_->outcome().check(); }
  Status status() const override { return access_->status(); }

 private:
  std::shared_ptr<JointAccess> access_;
};

}  // namespace

Status access(File& file, const Call& call, const Data& data) {
  check_mode(file, call);
  if (is_collective(call)) return wait_for(*start_jointly(file, call, data));
  Transfer transfer(file.view, call.direction, data);
  place(file, call, transfer);
  return move_alone(transfer, file.storage, file.atomic);
}

Request& start_access(File& file, const Call& call, const Data& data) {
  check_mode(file, call);
  if (is_collective(call)) {
    return started_request(&file, std::make_unique<Queued>(start_jointly(file, call, data)));
  }
  return started_request(&file, std::make_unique<Lone>(file, call, data));
}

void begin_access(File& file, const Call& call, const Data& data) {
  check_mode(file, call);
  if (file.split) fail(ErrorClass::kIo, "the file has a split access that has not ended");
  file.split = {call.direction, start_jointly(file, call, data)};
}

Status end_access(File& file, Direction direction) {
  if (!file.split || file.split->direction != direction) {
    fail(ErrorClass::kIo, "the file has no split {} that has begun",
         direction == Direction::kRead ? "read" : "write");
  }
  return wait_for(*std::exchange(file.split, std::nullopt)->access);
}

}  // namespace railmpi::mpi::file
