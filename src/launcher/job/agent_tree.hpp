// The agents of some hosts. Past the fan-out, each host that this one logs in to is a relay for an
// equal share of the others, and has a tree of its own. If a relay cannot start its share, this
// host logs in to them itself.
#pragma once

#include <list>

#include "launcher/job/agent_link.hpp"

namespace railmpi::launcher {

// Hosts that are reached through one login.
struct Branch {
  struct Place {
    int index = 0;
    Host host;
  };

  // By ascending index. A relay gets its own host first.
  std::vector<Place> places;
  std::vector<std::string> ssh;
  int fan_out = 0;

  Bytes pack() const;
  static Branch unpack(ByteView packed);
};

class AgentTree : NonCopyable {
 public:
  struct Listener {
    // Once for each agent.
    std::function<void()> on_greeting;
    std::function<void(int host, Event, ByteReader)> on_event;
    std::function<void(const std::string& line)> on_loss;
  };

  AgentTree(EventLoop& loop, Listener listener) : loop_(loop), listener_(std::move(listener)) {}

  void adopt(const Branch::Place& place, AgentProcess local_agent);
  // `via` is this host's name, if it is a relay.
  void reach(Branch others, std::string via = {});

  // `host` may be kEveryHost. A kStop also gives up on the hosts that have not answered.
  void send(int host, Order order, ByteView payload = {});
  void process_ended(pid_t process, int wait_status);
  void abandon();

  bool is_connected(int host) const;
  bool is_over() const;

 private:
  struct Child {
    bool relays() const { return branch.places.size() > 1; }
    bool serves(int host) const;

    Branch branch;
    std::unique_ptr<AgentLink> link{};
    // The agents of a relay's branch that have answered.
    std::size_t greetings = 0;
  };

  void share_out(Branch others, bool flat);
  void log_in();
  void stop_logging_in();
  void connect(Child& child, const std::string& name, AgentProcess process);
  void on_greeting(Child& child);
  void on_event(Child& child, Event event, ByteReader reader);
  void on_greeting_behind(Child& relay);
  void on_loss_behind(Child& relay, std::string_view line);

  EventLoop& loop_;
  Listener listener_;
  std::string via_;
  std::list<Child> children_;
  std::list<Child> waiting_;
  int logins_ = 0;
  bool is_ending_ = false;
};

}  // namespace railmpi::launcher
