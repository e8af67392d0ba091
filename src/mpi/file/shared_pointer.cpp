#include "mpi/file/shared_pointer.hpp"

#include <algorithm>

#include "mpi/collectives.hpp"
#include "mpi/file/outcome.hpp"

namespace railmpi::mpi::file {
namespace {

constexpr int kKeeper = 0;
constexpr int kTag = 0;

Buffer buffer_of(const Offset& number) { return Buffer::of(bytes_of(number)); }

// A position that has stuck at the limit is refused when it is used.
Offset moved_on(Offset position, Offset etypes) {
  return position + std::clamp<Offset>(etypes, 0, kMaxOffset - position);
}

}  // namespace

void SharedPointer::start_answering() {
  if (comm_.rank() != kKeeper || comm_.size() == 1) return;
  const EngineAccess engine;
  await_question();
  engine->attach(*this);
}

void SharedPointer::stop_answering() {
  const EngineAccess engine;
  engine->detach(*this);
  engine->cancel(question_);
  engine->wait(answer_);
}

Offset SharedPointer::take(Offset etypes) {
  const EngineAccess engine;
  if (comm_.rank() == kKeeper) {
    // A keeper that does nothing but write must not starve the others.
    engine->progress();
    return take_here(etypes);
  }
  Offset position = 0;
  engine::Request question;
  engine::Request answer;
  engine->receive(answer, comm_.incoming(kKeeper, kTag), buffer_of(position));
  engine->send(question, comm_.peer(kKeeper), comm_.outgoing(kTag), buffer_of(etypes));
  engine->wait_until([&] { return question.done() && answer.done(); });
  return position;
}

// When the keeper has every rank's amount, their earlier questions have all been answered.
Offset SharedPointer::take_in_order(Offset etypes) {
  const EngineAccess engine;
  std::vector<Offset> amounts;
  run(comm_.team, [&](Schedule& schedule) { plan_allgather(schedule, etypes, amounts); });
  Offset position = position_;
  if (comm_.rank() == kKeeper) {
    for (const Offset amount : amounts) take_here(amount);
  }
  run(comm_.team,
      [&](Schedule& schedule) { collective::broadcast(schedule, buffer_of(position), kKeeper); });
  for (int rank = 0; rank < comm_.rank(); ++rank) position = moved_on(position, amounts[rank]);
  return position;
}

void SharedPointer::set(Offset position) {
  const EngineAccess engine;
  position_ = position;
}

bool SharedPointer::advance() {
  bool active = false;
  for (; question_.done() && answer_.done(); active = true) {
    answered_ = take_here(asked_);
    runtime->engine->send(answer_, comm_.peer(question_.source()), comm_.outgoing(kTag),
                          buffer_of(answered_));
    await_question();
  }
  return active;
}

void SharedPointer::await_question() {
  runtime->engine->receive(question_, comm_.incoming(kAnySource, kTag), buffer_of(asked_));
}

Offset SharedPointer::take_here(Offset etypes) {
  return std::exchange(position_, moved_on(position_, etypes));
}

}  // namespace railmpi::mpi::file
