// Serves PMI-1 to ranks that run on an MPICH or Intel MPI of their own, as they do in a container
// that lacks the audit module. Without it each of them would be a job of one rank.
#pragma once

#include <map>

#include "bootstrap/table.hpp"
#include "launcher/process.hpp"
#include "launcher/protocol.hpp"
#include "launcher/stream.hpp"

namespace railmpi::launcher {

// It serves one program in each rank, since MPICH shuts the socket down in MPI_Finalize.
class PmiServer : NonCopyable {
 public:
  PmiServer(EventLoop& loop, const Launch& launch, int host, SendEvent send);

  // Returns the rank's end of its socket. The next process to be started inherits it.
  Fd add_rank(int rank, Command& command);
  bool is_in_mpi(int rank) const {
    return seats_.contains(rank) && seats_.at(rank).joined && !seats_.at(rank).finalized;
  }
  // `puts` holds the keys and values that all hosts sent with their Event::kPmiFence.
  void release_fence(ByteReader puts);
  // Adds the program that the rank ran through this server.
  RankExit rank_exited(RankExit exit);

 private:
  struct Seat {
    int rank = 0;
    std::optional<Inlet> inlet;
    std::string input;
    bool joined = false;
    bool finalized = false;
    bool in_fence = false;
  };

  void receive(Seat& seat, ByteView chunk);
  void serve(Seat& seat, std::string_view request);
  void join(Seat& seat, std::string_view request);
  void put(const Seat& seat, std::string_view request);
  void get(const Seat& seat, std::string_view request);
  void enter_fence(Seat& seat);
  static void answer(const Seat& seat, std::string_view reply);

  EventLoop& loop_;
  const Launch& launch_;
  bootstrap::Roster roster_;
  int host_;
  SendEvent send_;
  std::map<int, Seat> seats_;
  std::size_t awaited_at_fence_ = 0;
  std::map<std::string, std::string, std::less<>> store_;
  ByteWriter puts_since_fence_;
};

}  // namespace railmpi::launcher
