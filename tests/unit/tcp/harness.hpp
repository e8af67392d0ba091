// Ranks that talk over loopback within the test's process, each on a real event loop of its own.
#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <list>
#include <string>
#include <vector>

#include "base/system/system_loop.hpp"
#include "transport/tcp/open.hpp"
#include "transport/tcp/wire.hpp"

namespace railmpi::transport::tcp {

class Rank final : public RailListener, public Receiver {
 public:
  Rank(PeerName own_name, const Secret& secret, const Patience& patience, bool loopback_only);

  void call(PeerName peer, ByteView endpoint_address, const char* address = "127.0.0.1") const;
  void call(const Rank& peer, const char* address = "127.0.0.1") const;
  std::uint16_t port() const;
  Connection& connection() const { return *connections.at(0); }

  Receiver& on_connected(RailProvider&, PeerName peer, Connection& connection) override;
  void on_connect_failed(RailProvider&, PeerName, const Rail&, std::string_view reason) override;
  void on_frame(Connection& from, ByteView frame) override;
  void on_read_done(std::uint64_t token) override { reads.push_back(token); }
  void on_broken(Connection& connection, std::string_view reason) override;
  void on_backlog(bool has_backlog) override { backlogs += has_backlog ? 1 : -1; }

  PeerName name;
  SystemLoop loop;
  std::unique_ptr<RailProvider> network;
  // A rank that computes has only its service thread, which runs control callbacks, or all
  // callbacks once it has taken the transfers over.
  bool computes = false;
  bool is_taken_over = false;
  bool stopped = false;
  int backlogs = 0;
  std::function<void(Connection&, ByteView)> after_frame;

  std::vector<Connection*> connections;
  std::vector<PeerName> peers;
  std::vector<Bytes> frames;
  std::vector<std::uint64_t> reads;
  std::vector<std::string> failures;
  Reach reach_at_failure = Reach::kNothing;
  // How many bare frames a broken connection must leave aside to have delivered the rest.
  std::optional<std::size_t> lost_bare_frames;
  std::vector<std::string> breaks;
  // What the last of them had placed for the reads with the tokens 0, 1 and 2.
  std::array<std::size_t, 3> placed_at_break{};
};

class TcpTest : public testing::Test {
 protected:
  Rank& add_rank(const Patience& patience = {}, bool loopback_only = true);
  void join(Rank& caller, Rank& called, const char* address = "127.0.0.1");
  // Gives each rank one turn.
  void step();
  // False if it has not happened in far more time than it needs.
  bool run_until(const std::function<bool()>& done);
  // Runs until nothing is left that could happen at once.
  void settle();
  // A socket that has been through the handshake with `rank`, for records written by hand.
  Fd impersonate_peer(Rank& rank);
  Hello hello_to(const Rank& rank) const;
  // Runs until so many bytes have come.
  void await_bytes(const Fd& socket, MutableBytes room);
  template <Plain T>
  T await(const Fd& socket) {
    T value;
    await_bytes(socket, room_of(value));
    return value;
  }
  // The caller's second step.
  void respond(const Fd& socket, const Hello& hello);

  Secret secret_ = Secret::random();
  std::list<Rank> ranks_;
};

Bytes pattern(std::size_t size, unsigned seed);

// Plain sockets on 127.0.0.1.
Fd bound_socket();
Fd connect_to(std::uint16_t port);
std::uint16_t port_of(const Fd& socket);
Bytes address_of(const Fd& socket);
void write_all(const Fd& socket, ByteView bytes);
// Discards what there is to read.
bool is_closed(const Fd& socket);

// The connected TCP sockets of this process.
std::vector<int> connected_sockets();
void shrink_socket_buffers();
bool has_ipv6();

}  // namespace railmpi::transport::tcp
