#include "launcher/job/agent_tree.hpp"

#include <algorithm>

#include "bootstrap/question.hpp"

namespace railmpi::launcher {
namespace {

// Logins under way at once. Jump hosts and directory servers refuse a flood.
constexpr int kMostLogins = 64;

}  // namespace

Bytes Branch::pack() const {
  ByteWriter writer;
  bootstrap::put_texts(writer.put(fan_out), ssh);
  for (const auto& [index, host] : places) {
    writer.put(index).put_text(host.name).put_text(host.user).put_text(host.spelling);
  }
  return writer.take();
}

Branch Branch::unpack(ByteView packed) {
  ByteReader reader(packed);
  Branch branch;
  branch.fan_out = reader.get<int>();
  branch.ssh = bootstrap::get_texts(reader);
  while (!reader.rest().empty()) {
    branch.places.push_back(
        {reader.get<int>(), {std::string(reader.get_text()), std::string(reader.get_text())}});
    branch.places.back().host.spelling = reader.get_text();
  }
  if (branch.fan_out < 0 || branch.ssh.empty() || branch.places.empty()) {
    fail("a relay was given nothing to do");
  }
  return branch;
}

bool AgentTree::Child::serves(int host) const {
  return std::ranges::binary_search(branch.places, host, {}, &Branch::Place::index);
}

void AgentTree::adopt(const Branch::Place& place, AgentProcess local_agent) {
  connect(children_.emplace_back(Child{{{place}, {}}}), place.host.name, std::move(local_agent));
}

void AgentTree::reach(Branch others, std::string via) {
  via_ = std::move(via);
  // srun asks Slurm's controller wherever it runs, so a tree would spare nobody.
  const bool flat = others.fan_out == 0 ||
                    std::ranges::any_of(others.places,
                                        [](const auto& place) { return !place.host.srun.empty(); });
  share_out(std::move(others), flat);
}

void AgentTree::share_out(Branch others, bool flat) {
  const std::vector<Branch::Place> places = std::exchange(others.places, {});
  const auto count = std::ssize(places);
  const auto shares = flat ? count : std::min<std::ptrdiff_t>(count, others.fan_out);
  for (std::ptrdiff_t share = 0; share < shares; ++share) {
    waiting_.emplace_back(Child{others})
        .branch.places.assign(places.begin() + share * count / shares,
                              places.begin() + (share + 1) * count / shares);
  }
  log_in();
}

void AgentTree::log_in() {
  try {
    while (!waiting_.empty() && logins_ < kMostLogins) {
      Child& child = waiting_.front();
      const Host& host = child.branch.places.front().host;
      AgentProcess process = start_remote_agent(child.branch.ssh, host,
                                                child.relays() ? kRelayArgument : kAgentArgument);
      children_.splice(children_.end(), waiting_, waiting_.begin());
      connect(child, via_.empty() ? host.name : fmt::format("{} (by way of {})", host.name, via_),
              std::move(process));
    }
  } catch (const Error& error) {
    stop_logging_in();
    listener_.on_loss(via_.empty() ? error.what() : fmt::format("on {}: {}", via_, error.what()));
  }
}

void AgentTree::stop_logging_in() {
  is_ending_ = true;
  waiting_.clear();
}

void AgentTree::connect(Child& child, const std::string& name, AgentProcess process) {
  ++logins_;
  child.link = std::make_unique<AgentLink>(
      loop_, name, std::move(process),
      AgentLink::Listener{
          [this, &child] { on_greeting(child); },
          [this, &child](Event event, ByteReader reader) { on_event(child, event, reader); },
          listener_.on_loss});
}

void AgentTree::on_greeting(Child& child) {
  --logins_;
  if (child.relays()) {
    child.link->send(Order::kBranch, child.branch.pack());
  } else {
    child.link->send(Order::kIdentify, bytes_of(child.branch.places.front().index));
    listener_.on_greeting();
  }
  log_in();
}

void AgentTree::on_event(Child& child, Event event, ByteReader reader) {
  if (!child.relays()) return listener_.on_event(child.branch.places.front().index, event, reader);
  if (event == Event::kGreeted) return on_greeting_behind(child);
  if (event == Event::kLost) return on_loss_behind(child, reader.get_text());
  if (event == Event::kDone) return;
  const int host = reader.get<int>();
  const auto inner = reader.get<Event>();
  if (event != Event::kForwarded || !child.serves(host) || inner > Event::kDone) {
    fail("its messages are garbled");
  }
  listener_.on_event(host, inner, reader);
}

// They count only once all are there, since until then the branch may be started anew.
void AgentTree::on_greeting_behind(Child& relay) {
  if (++relay.greetings != relay.branch.places.size()) return;
  for (std::size_t i = 0; i < relay.greetings; ++i) listener_.on_greeting();
}

// Not every site lets its hosts log in to each other.
void AgentTree::on_loss_behind(Child& relay, std::string_view line) {
  if (is_ending_ || relay.greetings >= relay.branch.places.size()) {
    return listener_.on_loss(std::string(line));
  }
  relay.link->close();
  share_out(relay.branch, /*flat=*/true);
}

void AgentTree::send(int host, Order order, ByteView payload) {
  Bytes wrapped;
  for (const Child& child : children_) {
    if (!child.link || (host != kEveryHost && !child.serves(host))) continue;
    if (child.relays() && wrapped.empty()) {
      wrapped = ByteWriter().put(host).put(order).put_raw(payload).take();
    }
    child.relays() ? child.link->send(Order::kForward, wrapped) : child.link->send(order, payload);
    if (order == Order::kStop && !child.link->is_working()) child.link->close();
  }
  if (order == Order::kStop) stop_logging_in();
}

void AgentTree::process_ended(pid_t process, int wait_status) {
  for (const Child& child : children_) {
    if (child.link && child.link->process() == process) child.link->process_ended(wait_status);
  }
}

void AgentTree::abandon() {
  stop_logging_in();
  for (const Child& child : children_) {
    if (child.link) child.link->close();
  }
}

bool AgentTree::is_connected(int host) const {
  return std::ranges::any_of(children_, [&](const Child& child) {
    return child.link && child.serves(host) && child.link->is_working();
  });
}

bool AgentTree::is_over() const {
  return std::ranges::all_of(
      children_, [](const Child& child) { return !child.link || child.link->is_over(); });
}

}  // namespace railmpi::launcher
