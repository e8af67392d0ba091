// Carries out the commands of origins that cannot address this rank's part of a window.
//
// The service thread does this while the program computes.
#pragma once

#include <unordered_set>

#include "mpi/comm/comm.hpp"
#include "mpi/rma/recycler.hpp"
#include "mpi/rma/wire.hpp"

namespace railmpi::mpi::window {

class Target : NonCopyable {
 public:
  // Commands are carried out from now until close(), which waits for those under way.
  Target(const Comm&, std::byte* base, Displacement size, Locks&);
  void close();

  Regions regions;
  // The ranks whose MPI_Win_post no MPI_Win_start has used yet.
  std::unordered_set<int> posted;
  // How many origins have called MPI_Win_complete since the last MPI_Win_wait.
  int completed = 0;

 private:
  friend class Dispatcher;

  // A message to or from an origin that has not completed.
  struct Delivery {
    engine::Request request;
    Bytes bytes;
    // For bulk data on their way in, which are answered once they are in place. Else zero.
    int ticket = 0;
    int origin = 0;
  };

  struct Asker {
    int origin;
    int ticket;
    LockRequest claim = LockRequest::kShared;
  };

  void carry_out(int origin, const Header&, ByteReader rest);
  void access(const Asker&, const Header&, ByteReader rest);
  void refuse(const Asker&, Verb);
  void get(const Asker&, const Buffer& place);
  void update(const Asker&, const Header&, const Buffer& place, ByteView data);
  void swap(const Asker&, const Buffer& place, ByteView data);
  void serve_queue();

  Delivery& new_delivery(std::size_t room = 0);
  void receive_bulk(const Asker&, const Buffer& place);
  void answer(Delivery&, const Asker&, const Buffer&);
  void answer(const Asker&, bool success);
  // Says whether any ended.
  bool advance_deliveries();

  const Comm& comm_;
  engine::Engine& engine_;
  std::byte* base_;
  Locks& locks_;
  std::vector<Asker> queue_;
  // The origins whose next flush must tell them of a refusal.
  std::unordered_set<int> refused_;
  std::list<Delivery> deliveries_;
  Recycler<Delivery> recycler_;
};

}  // namespace railmpi::mpi::window
