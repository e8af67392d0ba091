#include "launcher/relay.hpp"

#include <csignal>

#include "base/system_loop.hpp"
#include "launcher/agent_tree.hpp"
#include "launcher/process.hpp"
#include "launcher/signals.hpp"

namespace railmpi::launcher {
namespace {

class Relay : Pinned {
 public:
  Relay(Fd from_parent, Fd to_parent)
      : orders_(loop_, std::move(from_parent), [this](ByteView chunk) { receive(chunk); }),
        events_(loop_, std::move(to_parent)) {}

  void run() {
    events_.write(greeting());
    while ((name_.empty() && orders_.is_open()) || !tree_.is_over()) loop_.dispatch(kForever);
    tell(Event::kDone, {});
    while (events_.backlog() != 0 && orders_.is_open()) loop_.dispatch(kForever);
  }

 private:
  void tell(Event event, ByteView payload) {
    events_.write(bootstrap::make_frame(static_cast<std::uint32_t>(event), payload));
  }
  void tell_loss(std::string_view line) { tell(Event::kLost, ByteWriter().put_text(line).view()); }

  void receive(ByteView chunk) {
    if (chunk.empty()) return tree_.abandon();
    frames_.add(chunk);
    while (const auto frame = frames_.next()) {
      obey(static_cast<Order>(frame->kind), ByteReader(frame->payload));
    }
  }

  void obey(Order order, ByteReader reader) {
    if (order == Order::kBranch && name_.empty()) return branch_out(Branch::unpack(reader.rest()));
    if (order != Order::kForward) fail("a relay got an order that makes no sense");
    const int host = reader.get<int>();
    const auto inner = reader.get<Order>();
    tree_.send(host, inner, reader.rest());
  }

  void branch_out(Branch branch) {
    name_ = branch.places.front().host.name;
    tree_.adopt(branch.places.front(), start_local_agent(open_files_));
    branch.places.erase(branch.places.begin());
    tree_.reach(std::move(branch), name_);
  }

  void on_signal(int number) {
    if (number == SIGCHLD) {
      reap_children([this](pid_t process, int status) { tree_.process_ended(process, status); });
    } else if (is_ending_signal(number)) {
      tell_loss(fmt::format("on {}: the relay got {}", name_, describe_signal(number)));
      orders_.close();
      tree_.abandon();
    }
  }

  // The limit that the ranks get.
  rlimit open_files_ = raise_open_file_limit();
  SystemLoop loop_;
  SignalReader signals_{loop_, [this](int number) { on_signal(number); }};
  Inlet orders_;
  FrameReader frames_;
  Outlet events_;
  // Empty until it has been told its branch.
  std::string name_;
  AgentTree tree_{loop_,
                  {[this] { tell(Event::kGreeted, {}); },
                   [this](int host, Event event, ByteReader reader) {
                     tell(Event::kForwarded,
                          ByteWriter().put(host).put(event).put_raw(reader.rest()).view());
                   },
                   [this](const std::string& line) { tell_loss(line); }}};
};

}  // namespace

void run_relay(Fd from_parent, Fd to_parent) {
  hold_signals();
  Relay(std::move(from_parent), std::move(to_parent)).run();
}

}  // namespace railmpi::launcher
