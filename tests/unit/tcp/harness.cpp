#include "unit/tcp/harness.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>

namespace railmpi::transport::tcp {
namespace {

sockaddr_in loopback(std::uint16_t port) {
  return {.sin_family = AF_INET,
          .sin_port = htons(port),
          .sin_addr = {htonl(INADDR_LOOPBACK)},
          .sin_zero = {}};
}

template <typename Address>
sockaddr* generic(Address& address) {
  return reinterpret_cast<sockaddr*>(&address);
}

Fd new_socket() { return Fd::checked(socket(AF_INET, SOCK_STREAM, 0), "make a socket"); }

}  // namespace

Rank::Rank(PeerName own_name, const Secret& secret, const Patience& patience, bool loopback_only)
    : name(own_name), network(open({loop, *this, name, secret, {}}, loopback_only, patience)) {}

void Rank::call(PeerName peer, ByteView endpoint_address, const char* address) const {
  const fabric::TcpEnd end{fabric::Address::parse(address).value(), "lo"};
  network->connect(peer, endpoint_address, fabric::TcpRail{{end, end}});
}

void Rank::call(const Rank& peer, const char* address) const {
  call(peer.name, peer.network->address(), address);
}

std::uint16_t Rank::port() const {
  return ByteReader(network->address()).get<ListenAddress>().ipv4_port;
}

Receiver& Rank::on_connected(RailProvider&, PeerName peer, Connection& connection) {
  peers.push_back(peer);
  connections.push_back(&connection);
  return *this;
}

void Rank::on_connect_failed(RailProvider&, PeerName peer, const Rail&, std::string_view reason) {
  reach_at_failure = network->reach_of(peer);
  failures.emplace_back(reason);
}

void Rank::on_frame(Connection& from, ByteView frame) {
  frames.emplace_back(frame.begin(), frame.end());
  if (after_frame) after_frame(from, frame);
}

void Rank::on_broken(Connection& connection, std::string_view reason) {
  std::erase(connections, &connection);
  breaks.emplace_back(reason);
  for (const std::size_t bare : {2, 1, 0}) {
    if (connection.has_delivered_all_but({bare, bare * kBareFrameSize})) lost_bare_frames = bare;
  }
  for (std::size_t token = 0; token < placed_at_break.size(); ++token)
    placed_at_break[token] = connection.bytes_placed_by(token);
}

Rank& TcpTest::add_rank(const Patience& patience, bool loopback_only) {
  const PeerName name{.job = 7, .rank = static_cast<std::uint32_t>(ranks_.size())};
  return ranks_.emplace_back(name, secret_, patience, loopback_only);
}

void TcpTest::join(Rank& caller, Rank& called, const char* address) {
  const std::size_t before = caller.peers.size();
  caller.call(called, address);
  run_until([&] { return caller.peers.size() > before || !caller.failures.empty(); });
  if (caller.peers.size() == before)
    fail("no connection: {}", testing::PrintToString(caller.failures));
}

void TcpTest::step() {
  for (Rank& rank : ranks_) {
    if (rank.stopped) continue;
    rank.is_taken_over ? rank.loop.dispatch({}) : rank.loop.dispatch_control();
    if (rank.network && !rank.computes && !rank.connections.empty()) rank.network->poll();
  }
}

bool TcpTest::run_until(const std::function<bool()>& done) {
  const Instant deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    step();
  }
  return true;
}

void TcpTest::settle() {
  for (int i = 0; i < 50; ++i) step();
}

Hello TcpTest::hello_to(const Rank& rank) const {
  Hello hello{.from = {.job = 7, .rank = 99},
              .to = rank.name,
              .attempt = 1,
              .address = Address::parse("127.0.0.1").value(),
              .port = rank.port(),
              .nonce = Nonce::fresh()};
  hello.proof = proof_of(hello, secret_);
  return hello;
}

void TcpTest::await_bytes(const Fd& socket, MutableBytes room) {
  const auto has_come = [&] {
    return recv(socket.get(), room.data(), room.size(), MSG_DONTWAIT | MSG_PEEK) ==
           std::ssize(room);
  };
  if (!run_until(has_come)) fail("{} bytes never came", room.size());
  recv(socket.get(), room.data(), room.size(), 0);
}

void TcpTest::respond(const Fd& socket, const Hello& hello) {
  write_all(socket, bytes_of(response_to(await<Answer>(socket), hello, secret_)));
}

Fd TcpTest::impersonate_peer(Rank& rank) {
  const std::size_t before = rank.peers.size();
  Fd socket = connect_to(rank.port());
  const Hello hello = hello_to(rank);
  write_all(socket, bytes_of(hello));
  respond(socket, hello);
  if (!run_until([&] { return rank.peers.size() > before; })) fail("no connection");
  await<Answer>(socket);
  return socket;
}

Bytes pattern(std::size_t size, unsigned seed) {
  Bytes bytes(size);
  std::byte* const data = bytes.data();
  for (std::size_t i = 0; i < size; ++i) {
    seed = seed * 1664525 + 1013904223;
    data[i] = static_cast<std::byte>(seed >> 24);
  }
  return bytes;
}

Fd bound_socket() {
  Fd socket = new_socket();
  sockaddr_in address = loopback(0);
  if (bind(socket.get(), generic(address), sizeof address) != 0) fail_errno("cannot bind");
  return socket;
}

Fd connect_to(std::uint16_t port) {
  Fd socket = new_socket();
  const int on = 1;
  setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  sockaddr_in address = loopback(port);
  if (connect(socket.get(), generic(address), sizeof address) != 0) fail_errno("cannot connect");
  return socket;
}

std::uint16_t port_of(const Fd& socket) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  getsockname(socket.get(), generic(address), &size);
  return ntohs(address.sin_port);
}

Bytes address_of(const Fd& socket) {
  return ByteWriter().put(ListenAddress{.ipv4_port = port_of(socket)}).take();
}

void write_all(const Fd& socket, ByteView bytes) {
  if (send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) != std::ssize(bytes))
    fail_errno("cannot send");
}

bool is_closed(const Fd& socket) {
  std::array<char, 4096> ignored;
  const ssize_t size = recv(socket.get(), ignored.data(), ignored.size(), MSG_DONTWAIT);
  return size == 0 || (size < 0 && errno != EAGAIN);
}

std::vector<int> connected_sockets() {
  std::vector<int> sockets;
  for (int fd = 3; fd < 1024; ++fd) {
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    if (getpeername(fd, generic(peer), &size) != 0) continue;
    if (peer.ss_family == AF_INET || peer.ss_family == AF_INET6) sockets.push_back(fd);
  }
  return sockets;
}

// Only the senders': a receive buffer that shrinks after the handshake loses packets.
void shrink_socket_buffers() {
  const int size = 4096;
  for (const int fd : connected_sockets())
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
}

bool has_ipv6() {
  const Fd probe(socket(AF_INET6, SOCK_STREAM, 0));
  sockaddr_in6 address{};
  address.sin6_family = AF_INET6;
  address.sin6_addr = in6addr_loopback;
  return probe && bind(probe.get(), generic(address), sizeof address) == 0;
}

}  // namespace railmpi::transport::tcp
