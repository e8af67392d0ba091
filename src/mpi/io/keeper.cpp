#include "mpi/io/keeper.hpp"

#include "mpi/core/runtime.hpp"

namespace railmpi::mpi::file {

// Attached while any keeper answers, so that the service thread listens for questions.
struct Attendance final : engine::Task {
  Attendance() : Task(Presence::kAlways) {}
  bool advance() override { return false; }

  List<Keeper, Keeper> keepers;
};

namespace {

using Answering = ListNode<Keeper>;

Attendance& attendance() { return *instance->file_attendance; }

}  // namespace

void Keeper::start_answering() {
  if (comm_.rank() != kRank || Answering::linked()) return;
  attendance().keepers.push_back(*this);
  engine().attach(attendance());
  await_question();
  engine().attach(*this);
}

void Keeper::stop_answering() {
  if (!Answering::linked()) return;
  Answering::unlink();
  if (attendance().keepers.empty()) engine().detach(attendance());
  engine().cancel(question_);
  engine().wait(answer_);
  engine().detach(*this);
}

void Keeper::stop_all() {
  while (!attendance().keepers.empty()) attendance().keepers.front().stop_answering();
}

Offset Keeper::ask(Offset question) {
  Offset value = 0;
  engine::Request sent;
  engine::Request received;
  engine().receive(received, comm_.incoming(kRank, answer_tag()), Buffer::of(bytes_of(value)));
  engine().send(sent, comm_.peer(kRank), comm_.outgoing(question_tag()),
                Buffer::of(bytes_of(question)));
  engine().wait_until([&] { return sent.done() && received.done(); });
  engine().check(received);
  return value;
}

// Synchronous, so that nothing is on its way when the file is closed.
void Keeper::tell(Offset news) {
  engine::Request sent;
  engine().send(sent, comm_.peer(kRank), comm_.outgoing(question_tag()), Buffer::of(bytes_of(news)),
                engine::SendMode::kSynchronous);
  engine().wait(sent);
  engine().check(sent);
}

bool Keeper::advance() {
  engine().detach(*this);
  if (!Answering::linked()) return false;
  while (question_.done() && answer_.done()) {
    // No further question can be received, and the others wait until the job ends.
    if (question_.failed()) return false;
    if (const std::optional<Answer> answer = consider(question_.source(), asked_)) {
      answered_ = answer->value;
      engine().send(answer_, comm_.peer(answer->rank), comm_.outgoing(answer_tag()),
                    Buffer::of(bytes_of(answered_)));
    }
    await_question();
  }
  (question_.done() ? answer_ : question_).watch(*this);
  return true;
}

void Keeper::on_done() { engine().attach(*this); }

void Keeper::await_question() {
  engine().receive(question_, comm_.incoming(kAnySource, question_tag()),
                   Buffer::of(bytes_of(asked_)));
}

}  // namespace railmpi::mpi::file
