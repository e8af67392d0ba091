// The sockets of `railmpi paths serve`. librdmacm reads once and waits for ever, so each request
// gets one reply, in one piece and in time. No client can hold up another.
#pragma once

#include <sys/types.h>

#include <list>

#include "railmpi/infiniband/path_service.hpp"

namespace railmpi::cli {

class PathServer : NonCopyable {
 public:
  static constexpr std::size_t kMostClientsOfAUser = 2048;

  // Throws if one of the `places` is taken.
  PathServer(EventLoop& loop, PathService& service, std::span<const std::string> places,
             Duration deadline);
  ~PathServer();

 private:
  class Entrance;
  class Client;

  void accept_from(int listener);

  EventLoop& loop_;
  PathService& service_;
  Duration deadline_;
  std::size_t most_clients_;
  std::list<Entrance> entrances_;
  std::map<uid_t, std::size_t> clients_of_users_;
  // By descriptor.
  std::map<int, std::shared_ptr<Client>> clients_;
};

}  // namespace railmpi::cli
