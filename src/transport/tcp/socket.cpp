#include "transport/tcp/socket.hpp"

#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "base/text.hpp"

namespace railmpi::transport::tcp {
namespace {

using fabric::Address;

// The peer's kernel answers the probes, so a process that is stopped or busy passes them. There is
// no TCP_USER_TIMEOUT, which would also end a connection whose reader merely leaves it full.
constexpr int kIdleSeconds = 30;
constexpr int kProbeSeconds = 10;
constexpr int kProbes = 6;
// The same holds for retransmissions. The fourth leaves 3 s after the first try, at the earliest.
constexpr int kUnansweredTries = 4;
constexpr unsigned kSilentMilliseconds = 2500;
// The kernel keeps a silent caller to itself for this long, at no cost in descriptors.
constexpr int kDeferSeconds = 10;

union SocketAddress {
  sockaddr any;
  sockaddr_in ipv4;
  sockaddr_in6 ipv6;
};

SocketAddress to_socket_address(const Address& address, std::uint16_t port, unsigned scope = 0) {
  SocketAddress result{.ipv6 = {}};
  if (address.is_ipv4()) {
    result.ipv4 = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {}, .sin_zero = {}};
    std::memcpy(&result.ipv4.sin_addr, std::span(address.bytes).last<sizeof(in_addr)>().data(),
                sizeof(in_addr));
  } else {
    result.ipv6.sin6_family = AF_INET6;
    result.ipv6.sin6_port = htons(port);
    result.ipv6.sin6_scope_id = scope;
    std::memcpy(&result.ipv6.sin6_addr, address.bytes.data(), sizeof(in6_addr));
  }
  return result;
}

SocketAddress local_address(const Fd& socket) {
  SocketAddress address{.ipv6 = {}};
  socklen_t size = sizeof address;
  getsockname(socket.get(), &address.any, &size);
  return address;
}

Address to_address(const SocketAddress& address) {
  const bool ipv4 = address.any.sa_family == AF_INET;
  return Address::from_bytes(ipv4 ? bytes_of(address.ipv4.sin_addr)
                                  : bytes_of(address.ipv6.sin6_addr))
      .value_or(Address{});
}

Fd new_socket(const SocketAddress& address) {
  return Fd(socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

// A sandbox may refuse an option, and a connection works without any of them.
void set_option(const Fd& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

// Returns the port, or zero with the cause in `error`.
std::uint16_t listen_on(std::string_view text, std::vector<Fd>& sockets, int& error) {
  const SocketAddress address = to_socket_address(Address::parse(text).value_or(Address{}), 0);
  Fd socket = new_socket(address);
  if (socket && address.any.sa_family == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (!socket || bind(socket.get(), &address.any, sizeof address) != 0 ||
      listen(socket.get(), INT32_MAX) != 0) {
    error = errno;
    return 0;
  }
  set_option(socket, IPPROTO_TCP, TCP_DEFER_ACCEPT, kDeferSeconds);
  return local_port(sockets.emplace_back(std::move(socket)));
}

unsigned scope_of(const fabric::TcpEnd& end) {
  if (end.address.is_ipv4() || !end.address.is_link_local()) return 0;
  const unsigned index = if_nametoindex(end.interface.c_str());
  if (const int error = errno; index == 0)
    fail("cannot find interface {}: {}", in_quotes(end.interface), explain(error));
  return index;
}

}  // namespace

ListeningSockets start_listening(bool loopback_only) {
  ListeningSockets result;
  auto& [sockets, endpoint_address] = result;
  int error = 0;
  // One socket serves both families, except on loopback, where each has an address of its own.
  endpoint_address.ipv6_port = listen_on(loopback_only ? "::1" : "::", sockets, error);
  endpoint_address.ipv4_port = endpoint_address.ipv6_port;
  if (loopback_only || sockets.empty()) {
    endpoint_address.ipv4_port = listen_on(loopback_only ? "127.0.0.1" : "0.0.0.0", sockets, error);
  }
  if (sockets.empty()) fail("cannot listen for TCP connections: {}", explain(error));
  return result;
}

Fd start_connecting(const fabric::TcpRail& rail, std::uint16_t port) {
  const unsigned scope = scope_of(rail.ends[0]);
  const SocketAddress from = to_socket_address(rail.ends[0].address, 0, scope);
  const SocketAddress to = to_socket_address(rail.ends[1].address, port, scope);
  Fd socket = new_socket(from);
  if (!socket) fail("cannot make a socket: {}", explain(errno));
  // Or bind() would take a port from every other destination too, and a large job would run out.
  set_option(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
  if (bind(socket.get(), &from.any, sizeof from) != 0) fail_errno("cannot use the local address");
  if (connect(socket.get(), &to.any, sizeof to) != 0 && errno != EINPROGRESS)
    fail("{}", explain(errno));
  return socket;
}

int pending_error(const Fd& socket) {
  int error = 0;
  socklen_t size = sizeof error;
  return getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

void tune(const Fd& socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, kIdleSeconds);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, kProbeSeconds);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, kProbes);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void replace_bbr(const Fd& socket) {
  std::array<char, 16> current{};
  socklen_t size = current.size();
  getsockopt(socket.get(), IPPROTO_TCP, TCP_CONGESTION, current.data(), &size);
  if (!std::string_view(current.data(), current.size()).starts_with("bbr")) return;
  // Any user may choose Reno.
  for (const std::string_view name : {"cubic", "reno"}) {
    if (setsockopt(socket.get(), IPPROTO_TCP, TCP_CONGESTION, name.data(), name.size()) == 0) break;
  }
}

std::array<Address, 2> addresses_of(const Fd& socket) {
  SocketAddress remote{.ipv6 = {}};
  socklen_t size = sizeof remote;
  getpeername(socket.get(), &remote.any, &size);
  return {to_address(local_address(socket)), to_address(remote)};
}

std::uint16_t local_port(const Fd& socket) {
  const SocketAddress bound = local_address(socket);
  return ntohs(bound.any.sa_family == AF_INET ? bound.ipv4.sin_port : bound.ipv6.sin6_port);
}

bool is_connected(const Fd& socket) { return !addresses_of(socket)[1].is_unspecified(); }

std::size_t unacknowledged_bytes(int socket) {
  int queued = 0;
  return ioctl(socket, SIOCOUTQ, &queued) == 0 ? queued : 0;
}

Delivery delivery_on(const Fd& socket) {
  if (unacknowledged_bytes(socket.get()) == 0) return Delivery::kDone;
  tcp_info info{};
  socklen_t size = sizeof info;
  getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size);
  const bool silent = std::max(info.tcpi_retransmits, info.tcpi_probes) >= kUnansweredTries &&
                      info.tcpi_last_ack_recv >= kSilentMilliseconds;
  return silent ? Delivery::kUnanswered : Delivery::kUnderWay;
}

bool send_greeting(const Fd& socket, ByteView greeting) {
  return send(socket.get(), greeting.data(), greeting.size(), MSG_NOSIGNAL) == std::ssize(greeting);
}

bool is_quiet(const Fd& socket) {
  std::byte next{};
  return recv(socket.get(), &next, sizeof next, MSG_PEEK) < 0 && is_transient(errno);
}

void discard_input(const Fd& socket) {
  std::array<std::byte, 4 * kKiB> ignored;
  recv(socket.get(), ignored.data(), ignored.size(), 0);
}

bool is_transient(int error) { return error == EAGAIN || error == EINTR; }

std::string explain(int error) {
  return errno_text(error) + (error == EMFILE ? " (each peer takes one: raise `ulimit -n`)" : "");
}

}  // namespace railmpi::transport::tcp
