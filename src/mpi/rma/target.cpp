#include "mpi/rma/target.hpp"

#include <deque>
#include <map>
#include <set>
#include <unordered_map>

#include "mpi/core/runtime.hpp"

namespace railmpi::mpi::window {
namespace {

constexpr std::byte kSuccess{1};

void require(bool holds, int origin, std::string_view fault) {
  if (!holds) fail(ErrorClass::kIntern, "a one-sided command from rank {} {}", origin, fault);
}

}  // namespace

// Takes the commands of all windows from the engine, and carries out each origin's in their order.
// A long command may need its origin's help to arrive, so no origin's wait for another's.
// It ends with its engine, and so forgets the windows that were never freed.
class Dispatcher final : public engine::Task {
 public:
  Dispatcher() : Task(Presence::kAlways) {}

  void add(Target& target) {
    engine_ = &target.engine_;
    targets_[id_of(target)] = &target;
    engine_->attach(*this);
  }

  void remove(Target& target) {
    engine_->wait_until(
        [&] { return target.deliveries_.empty() && (backlogs_.empty() || targets_.size() > 1); });
    targets_.erase(id_of(target));
    if (targets_.empty()) engine_->detach(*this);
  }

  bool advance() override {
    bool active = false;
    for (auto next = backlogs_.begin(); next != backlogs_.end();) {
      active |= work_off(next->second);
      next = next->second.arriving.empty() ? backlogs_.erase(next) : std::next(next);
    }
    for (int i = 0; i < kCommandsPerStep && take_next(); ++i) active = true;
    std::erase_if(busy_, [&](Target* target) {
      active |= target->advance_deliveries();
      return target->deliveries_.empty();
    });
    return active;
  }

 private:
  static constexpr int kCommandsPerStep = 512;
  // Commands that have a buffer: of one origin, and of all. Each origin can always have one.
  static constexpr std::size_t kMostArrivingEach = 16;
  static constexpr std::size_t kMostArriving = 256;
  static constexpr engine::Envelope kAnyCommand{kCommandContext, kAnySource, kAnyTag};

  struct Command {
    engine::Request request;
    Bytes bytes;
  };

  // One origin's commands, from the oldest that is incomplete.
  struct Backlog {
    std::list<Command> arriving;
    // These count as unexpected messages, whose memory the engine bounds.
    std::deque<engine::Message*> waiting;
  };

  static engine::ContextId id_of(const Target& target) { return target.comm_.outgoing(0).context; }

  bool take_next() {
    engine::Message* message = engine_->probe(kAnyCommand) ? engine_->claim(kAnyCommand) : nullptr;
    if (message == nullptr) return false;
    const std::pair origin(message->arrival.envelope.source, message->arrival.envelope.tag);
    if (const auto found = backlogs_.find(origin); found != backlogs_.end()) {
      found->second.waiting.push_back(message);
      work_off(found->second);
      if (found->second.arriving.empty()) backlogs_.erase(found);
      return true;
    }
    std::list<Command> fresh;
    receive(*message, fresh);
    if (!deliver_first(fresh)) backlogs_[origin].arriving.swap(fresh);
    return true;
  }

  // Leaves a command arriving, or none at all.
  bool work_off(Backlog& backlog) {
    const auto has_room = [&] {
      return backlog.arriving.empty() ||
             (backlog.arriving.size() < kMostArrivingEach && arriving_ < kMostArriving);
    };
    for (bool active = false;; active = true) {
      if (deliver_first(backlog.arriving)) continue;
      if (backlog.waiting.empty() || !has_room()) return active;
      receive(*backlog.waiting.front(), backlog.arriving);
      backlog.waiting.pop_front();
    }
  }

  void receive(engine::Message& message, std::list<Command>& commands) {
    const engine::Arrival& arrival = message.arrival;
    require(arrival.size <= kLargestCommand, arrival.envelope.source, "is too long");
    Command& command = recycler_.append_to(commands);
    ++arriving_;
    command.bytes.resize(arrival.size);
    engine_->receive(command.request, message, Buffer::of(command.bytes));
  }

  bool deliver_first(std::list<Command>& commands) {
    if (commands.empty() || !commands.front().request.done()) return false;
    const engine::Request& request = commands.front().request;
    const std::pair origin(request.source(), request.tag());
    if (request.failed()) broken_.insert(origin);
    if (!broken_.contains(origin)) carry_out(commands.front());
    recycler_.take_from(commands, commands.begin());
    --arriving_;
    return true;
  }

  void carry_out(const Command& command) {
    const int origin = command.request.source();
    ByteReader reader(command.bytes);
    const auto header = reader.get<Header>();
    const engine::ContextId window = header.window(command.request.tag());
    if (const auto found = targets_.find(window); found != targets_.end()) {
      Target& target = *found->second;
      const bool was_idle = target.deliveries_.empty();
      target.carry_out(origin, header, reader);
      if (was_idle) target.advance_deliveries();
      if (was_idle && !target.deliveries_.empty()) busy_.push_back(&target);
    } else {
      // Nobody waits for these, so MPI_Win_free may come first.
      require(header.verb == Verb::kUnlock || header.verb == Verb::kServeQueue, origin,
              "is for a window that does not exist");
    }
  }

  engine::Engine* engine_ = nullptr;
  std::unordered_map<engine::ContextId, Target*> targets_;
  // Those that have deliveries.
  std::vector<Target*> busy_;
  // By the source and the tag of their commands.
  std::map<std::pair<int, int>, Backlog> backlogs_;
  // Origins that have lost a command, so that a later one must not end their epoch.
  std::set<std::pair<int, int>> broken_;
  std::size_t arriving_ = 0;
  Recycler<Command> recycler_;
};

Target::Target(const Comm& comm, std::byte* base, Displacement size, Locks& locks)
    : comm_(comm), engine_(engine()), base_(base), locks_(locks) {
  if (size != 0) regions.add(0, size);
  runtime().window_dispatcher->add(*this);
}

void Target::close() { runtime().window_dispatcher->remove(*this); }

void Target::carry_out(int origin, const Header& header, ByteReader rest) {
  require(origin >= 0 && origin < comm_.size(), origin, "names no rank of the window");
  require(header.ticket > 0 && header.ticket % 2 == 0, origin, "has a bad ticket");
  require(header.claim <= LockRequest::kSharedOvertaking, origin, "names an unknown lock");
  const Asker asker{origin, header.ticket, header.claim};
  switch (header.verb) {
    case Verb::kFlush: return answer(asker, refused_.erase(origin) == 0);
    case Verb::kLock:
      require(std::ssize(queue_) < comm_.size(), origin, "asks for a lock twice");
      queue_.push_back(asker);
      return serve_queue();
    case Verb::kUnlock:
      require(locks_.held(kind_of(header.claim)), origin, "gives up a lock that is not held");
      if (locks_.unlock(kind_of(header.claim))) serve_queue();
      return;
    case Verb::kServeQueue: return serve_queue();
    case Verb::kPost: posted.insert(origin); return;
    case Verb::kComplete:
      require(completed++ < comm_.size(), origin, "completes an epoch that was not posted");
      return;
    default: return access(asker, header, rest);
  }
}

void Target::access(const Asker& asker, const Header& header, ByteReader rest) {
  const Footprint footprint(rest, header.strips);
  if (!footprint.within(regions)) return refuse(asker, header.verb);
  const Buffer place = footprint.at(base_);
  const ByteView data = rest.rest();
  switch (header.verb) {
    case Verb::kPut:
      require(data.size() == place.size, asker.origin, "has the wrong amount of data");
      return place.unpack(0, data);
    case Verb::kBulkPut:
      require(place.contiguous(), asker.origin, "scatters bulk data");
      return receive_bulk(asker, place);
    case Verb::kGet: return get(asker, place);
    case Verb::kAccumulate:
    case Verb::kGetAccumulate: return update(asker, header, place, data);
    case Verb::kSwap: return swap(asker, place, data);
    default: require(false, asker.origin, "is of an unknown kind");
  }
}

void Target::refuse(const Asker& asker, Verb verb) {
  if (verb == Verb::kPut || verb == Verb::kAccumulate) {
    refused_.insert(asker.origin);
  } else if (verb == Verb::kBulkPut) {
    receive_bulk(asker, {});
  } else {
    answer(asker, false);
  }
}

void Target::get(const Asker& asker, const Buffer& place) {
  if (place.contiguous()) return answer(new_delivery(), asker, place);
  Delivery& delivery = new_delivery(place.size);
  place.pack(0, delivery.bytes);
  answer(delivery, asker, Buffer::of(delivery.bytes));
}

void Target::update(const Asker& asker, const Header& header, const Buffer& place, ByteView data) {
  require(header.operation <= datatype::Operation::kNoOp &&
              static_cast<std::size_t>(header.basic) < datatype::kPredefinedCount,
          asker.origin, "names an unknown operation or type");
  const Arithmetic arithmetic(header.operation, header.basic);
  require(place.size <= kLargestPiece && place.size % arithmetic.unit == 0 &&
              data.size() == (arithmetic.takes_operand() ? place.size : 0),
          asker.origin, "has the wrong amount of data");
  if (header.verb == Verb::kAccumulate) {
    return accumulate(locks_, arithmetic, Buffer::of(data), place, {}, {0, place.size});
  }
  Delivery& delivery = new_delivery(place.size);
  const Buffer former = Buffer::of(delivery.bytes);
  accumulate(locks_, arithmetic, Buffer::of(data), place, former, {0, place.size});
  answer(delivery, asker, former);
}

void Target::swap(const Asker& asker, const Buffer& place, ByteView data) {
  require(place.contiguous() && place.size <= kLargestSwap && data.size() == 2 * place.size,
          asker.origin, "has the wrong amount of data");
  Delivery& delivery = new_delivery(place.size);
  compare_and_swap(locks_, data.first(place.size), data.last(place.size), place.base,
                   delivery.bytes.data());
  answer(delivery, asker, Buffer::of(delivery.bytes));
}

void Target::serve_queue() {
  // Before the attempts, so that a holder who leaves after them sees the mark.
  locks_.mark_queue(true);
  bool someone_waits = false;
  std::erase_if(queue_, [&](const Asker& asker) {
    const bool its_turn = !someone_waits || asker.claim == LockRequest::kSharedOvertaking;
    const bool granted = its_turn && locks_.try_lock(kind_of(asker.claim), true);
    if (granted) answer(asker, true);
    someone_waits |= !granted;
    return granted;
  });
  if (queue_.empty()) locks_.mark_queue(false);
}

Target::Delivery& Target::new_delivery(std::size_t room) {
  Delivery& delivery = recycler_.append_to(deliveries_);
  delivery.bytes.resize(room);
  return delivery;
}

// An empty place drops the data.
void Target::receive_bulk(const Asker& asker, const Buffer& place) {
  Delivery& delivery = new_delivery();
  delivery.origin = asker.origin;
  delivery.ticket = asker.ticket;
  engine_.receive(delivery.request, comm_.incoming(asker.origin, asker.ticket), place);
}

void Target::answer(Delivery& delivery, const Asker& asker, const Buffer& data) {
  engine_.send(delivery.request, comm_.peer(asker.origin), comm_.outgoing(asker.ticket + 1), data);
}

void Target::answer(const Asker& asker, bool success) {
  answer(new_delivery(), asker, success ? Buffer::of(bytes_of(kSuccess)) : Buffer());
}

bool Target::advance_deliveries() {
  bool any = false;
  for (auto next = deliveries_.begin(); next != deliveries_.end();) {
    const auto delivery = next++;
    if (!delivery->request.done()) continue;
    any = true;
    if (const int ticket = std::exchange(delivery->ticket, 0); ticket != 0) {
      answer({delivery->origin, ticket}, !delivery->request.truncated());
    }
    recycler_.take_from(deliveries_, delivery);
  }
  return any;
}

}  // namespace railmpi::mpi::window
