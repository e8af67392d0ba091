#include "bootstrap/links/link.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

#include "base/system/ip_socket.hpp"
#include "bootstrap/agent/protocol.hpp"

namespace railmpi::bootstrap {
namespace {

constexpr std::chrono::seconds kProofPatience{30};
// It holds the names of two groups of millions of ranks.
constexpr std::size_t kLargestMessage = 256 * kMiB;

struct LinkGreeting {
  std::array<char, 12> magic{"railmpi-lnk"};
  std::uint32_t version = kLaunchVersion;
  Nonce nonce;
};

struct LinkEnd {
  static LinkEnd of(const Nonce& nonce, const SocketAddress& place) {
    if (place.any.sa_family == AF_UNIX) return {nonce, {}, 0};
    return {nonce, place.address(), place.port()};
  }

  Nonce nonce;
  Address address;
  std::uint16_t port;
};

enum class MessageKind : std::uint8_t { kQuestion, kReply };

std::array<std::byte, Cipher::kNonceSize> nonce_of_message(std::uint64_t number) {
  return std::bit_cast<std::array<std::byte, Cipher::kNonceSize>>(
      std::array<std::uint64_t, 3>{number});
}

bool must_wait(int error) { return error == EAGAIN || error == EINTR; }

}  // namespace

Link::Link(EventLoop& loop, Side side, const Secret& secret, std::vector<Fd> sockets)
    : loop_(loop), side_(side), secret_(secret), deadline_(loop, [this] {
        const auto held = shared_from_this();
        close(fmt::format("no answer in {} s", kProofPatience.count()));
      }) {
  for (Fd& socket : sockets) {
    Wire& wire = wires_.emplace_back();
    wire.socket = std::move(socket);
    wire.readable.emplace(loop_, wire.socket.get(), Readiness::kReadable, Urgency::kControl,
                          [this, &wire] { receive(wire); });
    wire.unsent = ByteWriter().put(LinkGreeting{.nonce = wire.nonce}).take();
    flush(wire);
  }
  deadline_.start(kProofPatience);
}

void Link::ask(PeerName asker, const Question& question, const OnReply& on_reply) {
  if (is_closed()) return on_reply(Reply::of({ErrorClass::kPort, cause_}));
  open_questions_[++last_question_] = on_reply;
  ByteWriter message;
  message.put(MessageKind::kQuestion).put(last_question_).put(asker).put_raw(question.pack());
  send(message.view());
}

void Link::ask_and_wait(PeerName asker, const Question& question) {
  const auto held = shared_from_this();
  open_questions_.clear();
  ask(asker, question, [](const Reply&) {});
  while (!open_questions_.empty()) {
    Wire& wire = wires_.front();
    const auto events = static_cast<short>(wire.unsent.empty() ? POLLIN : POLLIN | POLLOUT);
    pollfd ready{wire.socket.get(), events, 0};
    poll(&ready, 1, -1);
    flush(wire);
    receive(wire);
  }
}

void Link::finish() {
  const auto held = shared_from_this();
  is_finishing_ = true;
  if (!was_proved_) return close("it is ending");
  if (!is_closed()) flush(wires_.front());
}

Fd Link::release() {
  Fd socket = std::move(wires_.front().socket);
  wires_.clear();
  return socket;
}

void Link::send(ByteView message) {
  if (is_closed() || is_finishing_) return;
  if (was_proved_) return seal(wires_.front(), message);
  held_until_proved_.push_back(copy_of(message));
}

void Link::seal(Wire& wire, ByteView message) {
  Bytes sealed;
  wire.sealer.value().seal(nonce_of_message(wire.sealed++), message, sealed);
  const Bytes framed = ByteWriter().put_sized(sealed).take();
  wire.unsent.insert(wire.unsent.end(), framed.begin(), framed.end());
  flush(wire);
}

// A socket that is broken is readable too, so it is given up there.
void Link::flush(Wire& wire) {
  const ssize_t size = ::send(wire.socket.get(), wire.unsent.data(), wire.unsent.size(),
                              MSG_DONTWAIT | MSG_NOSIGNAL);
  if (size < 0 && !must_wait(errno)) {
    if (cause_.empty()) cause_ = errno_text(errno);
    wire.unsent.clear();
  }
  if (size > 0) wire.unsent.erase(wire.unsent.begin(), wire.unsent.begin() + size);
  if (wire.unsent.empty()) {
    if (is_finishing_) shutdown(wire.socket.get(), SHUT_WR);
    return wire.writable.reset();
  }
  if (wire.writable) return;
  wire.twin = Fd(fcntl(wire.socket.get(), F_DUPFD_CLOEXEC, 0));
  if (!wire.twin) return static_cast<void>(shutdown(wire.socket.get(), SHUT_RDWR));
  wire.writable.emplace(loop_, wire.twin.get(), Readiness::kWritable, Urgency::kControl,
                        [this, &wire] { flush(wire); });
}

void Link::receive(Wire& wire) {
  const auto held = shared_from_this();
  std::vector<Bytes> messages;
  try {
    messages = read_messages(wire);
  } catch (const Error& error) {
    if (cause_.empty() || wire.opener) cause_ = error.what();
    wires_.remove_if([&wire](const Wire& each) { return &each == &wire; });
    if (wires_.empty()) close(cause_);
  }
  for (const Bytes& message : messages) deliver(ByteReader(message));
}

void Link::take_greeting(Wire& wire, ByteReader& reader) {
  const auto theirs = reader.get<LinkGreeting>();
  if (theirs.magic != LinkGreeting().magic) fail("another program answers there");
  if (theirs.version != kLaunchVersion) {
    fail("it runs another version of RailMPI than {}", RAILMPI_VERSION);
  }
  const bool calls = side_ == Side::kCaller;
  const LinkEnd ours = LinkEnd::of(wire.nonce, SocketAddress::near_end(wire.socket));
  const LinkEnd other = LinkEnd::of(theirs.nonce, SocketAddress::far_end(wire.socket));
  const auto key =
      std::bit_cast<Secret>(Proof::of(secret_, "link", calls ? ours : other, calls ? other : ours));
  wire.sealer.emplace(key, "link direction", calls ? 0 : 1);
  wire.opener.emplace(key, "link direction", calls ? 1 : 0);
  seal(wire, {});
}

std::vector<Bytes> Link::read_messages(Wire& wire) {
  std::array<std::byte, 16 * kKiB> chunk;
  const ssize_t size = recv(wire.socket.get(), chunk.data(), chunk.size(), MSG_DONTWAIT);
  if (size < 0 && must_wait(errno)) return {};
  if (size <= 0) fail("{}", size == 0 ? "it has closed the connection" : errno_text(errno));
  wire.received.insert(wire.received.end(), chunk.begin(), chunk.begin() + size);

  ByteReader reader(wire.received);
  if (!wire.opener && reader.rest().size() >= sizeof(LinkGreeting)) take_greeting(wire, reader);
  std::vector<Bytes> messages;
  while (wire.opener && reader.rest().size() >= sizeof(std::uint32_t)) {
    const std::size_t length = ByteReader(reader).get<std::uint32_t>();
    if (length < Cipher::kOverhead ||
        length > (was_proved_ ? kLargestMessage : Cipher::kOverhead)) {
      fail("its messages are garbled");
    }
    if (reader.rest().size() < sizeof(std::uint32_t) + length) break;
    Bytes message(length - Cipher::kOverhead);
    if (!wire.opener->open(nonce_of_message(wire.opened++), reader.get_sized(), message)) {
      fail("{}", was_proved_ ? "its messages are garbled" : "it has another key");
    }
    was_proved_ ? messages.push_back(std::move(message)) : keep_only(wire);
  }
  wire.received.erase(wire.received.begin(), wire.received.end() - std::ssize(reader.rest()));
  return messages;
}

void Link::keep_only(Wire& wire) {
  wires_.remove_if([&wire](const Wire& each) { return &each != &wire; });
  was_proved_ = true;
  deadline_.stop();
  for (const Bytes& message : std::exchange(held_until_proved_, {})) seal(wire, message);
}

void Link::deliver(ByteReader message) {
  const auto kind = message.get<MessageKind>();
  const auto number = message.get<std::uint64_t>();
  if (kind == MessageKind::kReply) {
    if (const auto open = open_questions_.extract(number)) {
      open.mapped()(Reply::unpack(message.rest()));
    }
    return;
  }
  if (!on_question) fail("it asks where it should answer");
  const auto asker = message.get<PeerName>();
  on_question(
      asker, Question::unpack(message.rest()),
      [link = weak_from_this(), number](const Reply& reply) {
        const auto held = link.lock();
        if (!held) return;
        held->send(ByteWriter().put(MessageKind::kReply).put(number).put_raw(reply.pack()).view());
      });
}

void Link::close(const std::string& cause) {
  cause_ = cause;
  wires_.clear();
  deadline_.stop();
  std::exchange(on_close, [] {})();
  for (const auto& [number, on_reply] : std::exchange(open_questions_, {})) {
    on_reply(Reply::of({ErrorClass::kPort, cause_}));
  }
}

}  // namespace railmpi::bootstrap
