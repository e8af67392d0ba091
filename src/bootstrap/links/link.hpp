// A connection over which two processes put questions to each other: two mpiexec commands, or an
// mpiexec and a rank that it has adopted.
//
// Each end sends a nonce. All that follows is sealed under a key that is made from both nonces and
// from a secret, which is never sent. It covers both ends of a TCP connection, so nobody can pass
// a call on. The first sealed message is empty, and proves the secret.
#pragma once

#include <list>
#include <map>
#include <memory>

#include "base/crypto.hpp"
#include "base/event_loop.hpp"
#include "base/handles.hpp"
#include "bootstrap/question.hpp"

namespace railmpi::bootstrap {

using Answerer = std::function<void(PeerName asker, const Question&, const OnReply&)>;

// It is owned by a shared_ptr, and its callbacks may drop that.
class Link : NonCopyable, public std::enable_shared_from_this<Link> {
 public:
  enum class Side : std::uint8_t { kCaller, kCalled };

  // The sockets may still be connecting. The first whose other end proves the secret is kept.
  Link(EventLoop& loop, Side side, const Secret& secret, std::vector<Fd> sockets);

  // If the link is closed, or closes first, the reply is an MPI_ERR_PORT that gives the cause.
  void ask(PeerName asker, const Question& question, const OnReply& on_reply);
  // Blocks until the reply has come, without running the event loop. The link must be open.
  void ask_and_wait(PeerName asker, const Question& question);
  // Closes once the other end has read all that was sent.
  void finish();
  // Gives up the socket of a link that is open, and on which neither end has more to say.
  Fd release();

  bool was_proved() const { return was_proved_; }
  bool is_closed() const { return wires_.empty(); }

  Answerer on_question;
  // It comes before the replies to the questions that were open.
  std::function<void()> on_close = [] {};

 private:
  struct Wire {
    Fd socket;
    Nonce nonce = Nonce::fresh();
    Bytes received;
    Bytes unsent;
    std::optional<Cipher> sealer;
    std::optional<Cipher> opener;
    std::uint64_t sealed = 0;
    std::uint64_t opened = 0;
    std::optional<Watch> readable;
    // A descriptor has one Watch, so this is a second one.
    Fd twin;
    std::optional<Watch> writable;
  };

  void send(ByteView message);
  void seal(Wire& wire, ByteView message);
  void flush(Wire& wire);
  void receive(Wire& wire);
  void take_greeting(Wire& wire, ByteReader& reader);
  std::vector<Bytes> read_messages(Wire& wire);
  void keep_only(Wire& wire);
  void deliver(ByteReader message);
  void close(const std::string& cause);

  EventLoop& loop_;
  Side side_;
  Secret secret_;
  std::list<Wire> wires_;
  Timer deadline_;
  bool was_proved_ = false;
  bool is_finishing_ = false;
  // The failure of a wire that got as far as a greeting says the most.
  std::string cause_;
  std::vector<Bytes> held_until_proved_;
  std::uint64_t last_question_ = 0;
  std::map<std::uint64_t, OnReply> open_questions_;
};

}  // namespace railmpi::bootstrap
