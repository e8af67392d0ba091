#include "launcher/job/call_back.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "base/system/system_loop.hpp"
#include "base/text.hpp"
#include "bootstrap/links/link_address.hpp"
#include "launcher/environment.hpp"
#include "launcher/federation/user_folder.hpp"
#include "launcher/process.hpp"
#include "launcher/signals.hpp"

namespace railmpi::launcher {
namespace {

class CallTaker : NonCopyable {
 public:
  int run(std::span<const std::string> words) {
    start(words);
    while (!command_status_ && !agent_ && orders_.is_open()) loop_.dispatch(kForever);
    if (!agent_) return report_failure(words.front());
    reception_.reset();
    carry();
    shutdown(agent_.get(), SHUT_WR);
    // To a batch system, a command that is cut short looks like a task that has failed.
    close(STDOUT_FILENO);
    while (!command_status_) loop_.dispatch(kForever);
    return exit_status_of(*command_status_);
  }

 private:
  void start(std::span<const std::string> words) {
    const Environment environment = Environment::of_this_process();
    const Fd nothing = open_null_device();
    Command command;
    command.path = words.front();
    command.arguments.assign(words.begin(), words.end());
    command.arguments.push_back(reception_.value().address().text());
    command.environment = environment.assignments();
    command.standard_fds = {nothing.get(), STDERR_FILENO, STDERR_FILENO};
    command.signals = Command::Signals::kDeaf;
    command.signal_when_orphaned = SIGKILL;
    spawn(command);
  }

  // The last line of our standard error is what the user sees, and the command's own says more.
  int report_failure(std::string_view program) const {
    if (command_status_.value_or(0) != 0) return exit_status_of(*command_status_);
    fail("{} has ended, and no agent has called back", in_quotes(program));
  }

  // The windows of the protocol bound what waits in the outlets.
  void carry() {
    Outlet events(loop_, duplicate(STDOUT_FILENO));
    const Inlet from_agent(loop_, duplicate(agent_.get()),
                           [&](ByteView chunk) { events.write(chunk); });
    to_agent_.emplace(loop_, duplicate(agent_.get()));
    while (from_agent.is_open() || events.backlog() != 0) loop_.dispatch(kForever);
  }

  // None comes before the agent has greeted.
  void take_orders(ByteView chunk) {
    if (!to_agent_) return;
    chunk.empty() ? static_cast<void>(shutdown(agent_.get(), SHUT_WR)) : to_agent_->write(chunk);
  }

  void take_call(bootstrap::Link& link, const bootstrap::OnReply& on_reply) {
    if (agent_) return;
    on_reply({});
    agent_ = link.release();
  }

  SystemLoop loop_;
  std::optional<int> command_status_;
  SignalReader signals_{loop_, [this](int /*number*/) {
                          reap_children([this](pid_t, int status) { command_status_ = status; });
                        }};
  Fd agent_;
  std::optional<Outlet> to_agent_;
  Inlet orders_{loop_, duplicate(STDIN_FILENO), [this](ByteView chunk) { take_orders(chunk); }};
  std::optional<bootstrap::Reception> reception_{
      std::in_place, loop_, bootstrap::LinkSockets::open(true), secret_of_user,
      bootstrap::Reception::Listener{
          [this](bootstrap::Link& link, PeerName, const bootstrap::Question&,
                 const bootstrap::OnReply& on_reply) { take_call(link, on_reply); },
          [](bootstrap::Link&) {}}};
};

}  // namespace

int await_call(std::span<const std::string> command) {
  hold_signals();
  return CallTaker().run(command);
}

// Nothing follows the reply until the agent greets, so the link has read none of the stream.
Fd call_back(std::string_view address) {
  const auto mpiexec = bootstrap::LinkAddress::parse(address);
  if (!mpiexec) fail("{} is not the address of an mpiexec", in_quotes(address));
  try {
    SystemLoop loop;
    const std::shared_ptr<bootstrap::Link> link = mpiexec->call(loop, secret_of_user);
    std::optional<bootstrap::Reply> reply;
    link->ask({}, {}, [&](bootstrap::Reply given) { reply = std::move(given); });
    while (!reply) loop.dispatch(kForever);
    reply->value();
    return link->release();
  } catch (const Error& error) {
    fail("cannot call mpiexec back: {}; the hosts must share ~/.railmpi/key", error.what());
  }
}

void hang_up(const Fd& socket) {
  constexpr int kPatienceMilliseconds = 5000;
  shutdown(socket.get(), SHUT_WR);
  std::array<std::byte, 4 * kKiB> ignored;
  pollfd readable{socket.get(), POLLIN, 0};
  while (poll(&readable, 1, kPatienceMilliseconds) > 0 &&
         recv(socket.get(), ignored.data(), ignored.size(), 0) > 0) {
  }
}

}  // namespace railmpi::launcher
