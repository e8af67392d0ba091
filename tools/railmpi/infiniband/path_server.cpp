#include "railmpi/infiniband/path_server.hpp"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/handles.hpp"
#include "base/system/local_peer.hpp"
#include "base/text.hpp"

namespace railmpi::cli {

using fabric::paths::AcmHeader;
using fabric::paths::AcmStatus;

namespace {

Fd new_socket() {
  return Fd::checked(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                     "make a socket");
}

// Leaves enough for our own files, so that accept() never fails and leaves a client waiting.
std::size_t descriptors_for_clients() {
  constexpr rlim_t kReserve = 128;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  if (setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;
  return limit.rlim_cur - std::min(kReserve, limit.rlim_cur / 2);
}

}  // namespace

class PathServer::Entrance : NonCopyable {
 public:
  Entrance(PathServer& server, const std::string& path) : path_(path), socket_(new_socket()) {
    sockaddr_un place{AF_UNIX, {}};
    if (path.empty() || path.size() >= sizeof place.sun_path) {
      fail("a socket's path has 1 to {} bytes, unlike {}", sizeof place.sun_path - 1,
           in_quotes(path));
    }
    path.copy(place.sun_path, path.size());
    const auto* address = reinterpret_cast<const sockaddr*>(&place);
    if (connect(new_socket().get(), address, sizeof place) == 0 || errno == EAGAIN) {
      fail("another server, perhaps ibacm, is listening at {}", in_quotes(path));
    }
    // What a dead server left: its socket, or ibacm's link to one.
    struct stat facts {};
    if (stat(path.c_str(), &facts) != 0 || S_ISSOCK(facts.st_mode)) unlink(path.c_str());
    const mode_t mask = umask(S_IXUSR | S_IXGRP | S_IXOTH);
    const bool is_bound = bind(socket_.get(), address, sizeof place) == 0;
    umask(mask);
    if (!is_bound || listen(socket_.get(), SOMAXCONN) != 0) {
      fail_errno("cannot listen at {}", in_quotes(path));
    }
    watch_.emplace(server.loop_, socket_.get(), Readiness::kReadable, Urgency::kControl,
                   [this, &server] { server.accept_from(socket_.get()); });
  }
  ~Entrance() { unlink(path_.c_str()); }

 private:
  std::string path_;
  Fd socket_;
  std::optional<Watch> watch_;
};

// It is read from only while it has no request open, and may stay idle for ever.
class PathServer::Client : public std::enable_shared_from_this<Client>, NonCopyable {
 public:
  Client(PathServer& server, Fd socket, uid_t user)
      : server_(server),
        socket_(std::move(socket)),
        user_(user),
        deadline_(server.loop_, [this] { on_deadline(); }) {
    ++server_.clients_of_users_[user_];
    await_request();
  }
  ~Client() { --server_.clients_of_users_[user_]; }

 private:
  AcmHeader header() const { return ByteReader(message_).get<AcmHeader>(); }

  void await_request() {
    ++request_number_;
    message_ = {};
    received_ = 0;
    deadline_.stop();
    watch_.emplace(server_.loop_, socket_.get(), Readiness::kReadable, Urgency::kControl,
                   [this] { receive(); });
  }

  // Nothing if the header makes no sense.
  std::optional<std::size_t> size_so_far() const {
    return received_ < sizeof(AcmHeader) ? sizeof(AcmHeader) : acm_message_size(header());
  }

  void receive() {
    const ssize_t got = recv(socket_.get(), &message_[received_], *size_so_far() - received_, 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (got <= 0) return received_ == 0 ? leave() : turn_away();
    if (received_ == 0) deadline_.start(server_.deadline_);
    received_ += got;
    if (!size_so_far()) return turn_away();
    if (received_ < size_so_far()) return;
    watch_.reset();
    server_.service_.answer(
        header(), fabric::paths::read_acm_request(ByteView(message_).first(received_)),
        [self = weak_from_this(), number = request_number_](const Bytes& reply) {
          const std::shared_ptr<Client> client = self.lock();
          if (client && client->request_number_ == number) client->finish(reply);
        });
  }

  void on_deadline() {
    if (watch_) return turn_away();
    finish(acm_refusal(header(), AcmStatus::kTimedOut));
  }

  // One that does not read its replies is dropped.
  bool send_whole(const Bytes& reply) const {
    return send(socket_.get(), reply.data(), reply.size(), MSG_NOSIGNAL) == std::ssize(reply);
  }

  void finish(const Bytes& reply) { send_whole(reply) ? await_request() : leave(); }

  // Where its next request would start cannot be told.
  void turn_away() {
    send_whole(acm_refusal(header(), AcmStatus::kInvalid));
    leave();
  }

  // Destroys this.
  void leave() { server_.clients_.erase(socket_.get()); }

  PathServer& server_;
  Fd socket_;
  uid_t user_;
  std::uint64_t request_number_ = 0;
  std::array<std::byte, fabric::paths::kLargestAcmMessage> message_{};
  std::size_t received_ = 0;
  std::optional<Watch> watch_;
  Timer deadline_;
};

PathServer::PathServer(EventLoop& loop, PathService& service, std::span<const std::string> places,
                       Duration deadline)
    : loop_(loop),
      service_(service),
      deadline_(deadline),
      most_clients_(descriptors_for_clients()) {
  for (const std::string& place : places) entrances_.emplace_back(*this, place);
}

PathServer::~PathServer() = default;

void PathServer::accept_from(int listener) {
  Fd socket(accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) return;
  // Like ibacm, it serves every user of the host. None may take all its descriptors.
  const uid_t user = LocalPeer::behind(socket.get()).user;
  const std::size_t share = std::min(kMostClientsOfAUser, most_clients_ / 2);
  if (clients_.size() >= most_clients_ || clients_of_users_[user] >= share) return;
  const int number = socket.get();
  clients_[number] = std::make_shared<Client>(*this, std::move(socket), user);
}

}  // namespace railmpi::cli
