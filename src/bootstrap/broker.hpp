#pragma once

#include <deque>
#include <map>

#include "base/identity.hpp"
#include "bootstrap/question.hpp"

namespace railmpi::bootstrap {

// Keeps the ports, service names and cards of all the jobs under one mpiexec, and brings together
// the two sides of a port.
class Broker {
 public:
  // Calls `on_reply` once: now, or when another question settles this one.
  void ask(PeerName asker, const Question& question, const OnReply& on_reply);

 private:
  struct Visitor {
    Topic side;
    Bytes body;
    OnReply on_reply;
  };

  struct Port {
    PeerName owner;
    // All of one side, oldest first.
    std::deque<Visitor> waiting{};
  };
  using Ports = std::map<std::string, Port>;

  struct Service {
    PeerName owner;
    Bytes port;
  };

  struct Member {
    Bytes card;
    std::vector<OnReply> awaiting_card;
    std::vector<OnReply> awaiting_leave;
    bool has_left = false;
  };

  Bytes answer_now(PeerName asker, const Question& question);
  Ports::iterator find_port(const std::string& name);
  Bytes open_port(PeerName owner);
  Ports::iterator close_port(Ports::iterator port);
  void visit(const Question& question, const OnReply& on_reply);
  void give_up(const Question& question);
  void publish(PeerName owner, const Question& question);
  void unpublish(const Question& question);
  Bytes look_up(const std::string& service) const;
  void leave(PeerName name);
  static void answer_those_waiting(Member& member);

  Ports ports_;
  std::map<std::string, Service> services_;
  std::map<PeerName, Member> members_;
};

}  // namespace railmpi::bootstrap
