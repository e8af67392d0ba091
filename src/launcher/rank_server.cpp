#include "launcher/rank_server.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "base/local_peer.hpp"

namespace railmpi::launcher {
namespace {

using bootstrap::Request;
using bootstrap::send_answer;

// Any of the user's processes can connect. Until it has shown the password, it gets little of ours.
constexpr std::size_t kLargestJoin = 128 * kKiB;
constexpr std::size_t kMostStrangers = 64;

Fd listen_at(const bootstrap::AgentAddress& address) {
  Fd listener = Fd::checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                            "create a socket");
  if (bind(listener.get(), address.get(), address.size) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    fail_errno("cannot listen for ranks");
  }
  return listener;
}

bool is_running(pid_t process) { return process > 0 && (kill(process, 0) == 0 || errno == EPERM); }

}  // namespace

RankServer::Caller::Caller(RankServer& server, Fd socket)
    : inlet(server.loop_, std::move(socket),
            [this, &server](ByteView chunk) { server.receive(*this, chunk); }) {}

RankServer::RankServer(EventLoop& loop, const Launch& launch, int host, SendEvent send)
    : loop_(loop),
      launch_(launch),
      roster_(launch.roster),
      host_(host),
      send_(std::move(send)),
      ticket_{.socket_number = random_number(), .password = Secret::random()},
      listener_(listen_at(bootstrap::AgentAddress(ticket_.socket_number))),
      listener_watch_(loop, listener_.get(), Readiness::kReadable, Urgency::kData,
                      [this] { accept_caller(); }) {
  for (const int rank : roster_.ranks_on(host)) seats_[rank].rank = rank;
}

std::string RankServer::ticket_for(int rank) const {
  bootstrap::Ticket ticket = ticket_;
  ticket.rank = static_cast<std::uint32_t>(rank);
  return ticket.text();
}

void RankServer::deliver_cards(ByteView table) {
  answer_all(bootstrap::seal(table));
  for (Caller& caller : callers_) caller.has_cards = caller.seat != nullptr;
}

void RankServer::call_roll(std::uint64_t number) {
  roll_call_.emplace(loop_, number, report_, send_);
  for (const auto& [rank, seat] : seats_) {
    const auto state = state_of(seat);
    roll_call_->enter(rank, seat.process, state);
    if (state != bootstrap::RankStatus::State::kSilent || seat.caller->owed_status) continue;
    seat.caller->owed_status = number;
    send_answer(seat.caller->inlet.fd(), {.question = bootstrap::kRollCall}, {});
  }
  roll_call_->all_entered();
}

// kSilent for a rank that can be asked.
bootstrap::RankStatus::State RankServer::state_of(const Seat& seat) {
  using State = bootstrap::RankStatus::State;
  if (seat.exited || (seat.in_round && seat.caller == nullptr)) return State::kExited;
  if (seat.caller == nullptr) return seat.rounds == 0 ? State::kBeforeInit : State::kFinalized;
  if (is_stopped(seat.process)) return State::kStopped;
  return seat.caller->has_cards ? State::kSilent : State::kInInit;
}

void RankServer::deliver_reply(ByteReader order) {
  Caller* caller = seats_.at(order.get<int>()).caller;
  if (caller == nullptr) return;
  const auto question = order.get<std::uint64_t>();
  caller->replies.emplace_back(question, bootstrap::copy_of(order.rest()));
  if (caller->replies.size() == 1) send_next_reply(*caller);
}

void RankServer::send_next_reply(const Caller& caller) {
  if (caller.replies.empty()) return;
  const auto& [question, reply] = caller.replies.front();
  send_answer(caller.inlet.fd(), {.question = question}, bootstrap::seal(reply));
}

RankExit RankServer::rank_exited(int rank, int wait_status) {
  Seat& seat = seats_.at(rank);
  seat.exited = true;
  if (seat.caller != nullptr) seat.caller->inlet.drain();
  return {rank, wait_status, seat.rounds, seat.rounds - (seat.in_round ? 1 : 0)};
}

void RankServer::accept_caller() {
  Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket) {
    if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return;
    fail_errno("cannot accept a rank's connection");
  }
  if (!LocalPeer::behind(socket.get()).may_belong_to_job()) return;
  callers_.remove_if([](const Caller& caller) { return !caller.inlet.is_open(); });
  if (callers_.size() >= seats_.size() + kMostStrangers) {
    callers_.erase(std::find_if(callers_.begin(), callers_.end(),
                                [](const Caller& caller) { return caller.seat == nullptr; }));
  }
  callers_.emplace_back(*this, std::move(socket));
}

void RankServer::receive(Caller& caller, ByteView chunk) {
  if (chunk.empty()) return hang_up(caller);
  caller.frames.add(chunk);
  try {
    while (caller.inlet.is_open()) {
      const bool known = caller.seat != nullptr;
      const auto frame = caller.frames.next(known ? FrameReader::kLargest : kLargestJoin);
      if (!frame) break;
      const auto request = static_cast<Request>(frame->kind);
      if (known) {
        serve(caller, request, frame->payload);
      } else if (request == Request::kJoin) {
        join(caller, ByteReader(frame->payload));
      } else {
        hang_up(caller);
      }
    }
  } catch (const Error&) {
    if (caller.seat != nullptr) throw;
    hang_up(caller);
  }
}

void RankServer::hang_up(Caller& caller) {
  caller.inlet.close();
  Seat* seat = std::exchange(caller.seat, nullptr);
  if (seat == nullptr) return;
  seat->caller = nullptr;
  if (seat->in_round && !seat->exited) send_(Event::kVanished, bytes_of(seat->rank));
}

void RankServer::join(Caller& caller, ByteReader request) {
  const auto ticket = request.get<bootstrap::Ticket>();
  const auto found = seats_.find(static_cast<int>(ticket.rank));
  if (ticket.password != ticket_.password || found == seats_.end()) return hang_up(caller);
  Seat& seat = found->second;
  const pid_t process = LocalPeer::behind(caller.inlet.fd()).process;
  // A program that a rank runs inherits its ticket, before and after MPI_Finalize.
  if (seat.in_round || seat.exited || (process != seat.process && is_running(seat.process))) {
    send_answer(caller.inlet.fd(), {}, {});
    return hang_up(caller);
  }
  caller.seat = &seat;
  seat.caller = &caller;
  seat.process = process;
  seat.in_round = true;
  if (++seat.rounds > round_) {
    round_ = seat.rounds;
    send_(Event::kRound, bytes_of(round_));
  }
  while (!request.rest().empty()) cpus_.insert(request.get<int>());
  if (is_last_to_arrive()) welcome_all();
}

void RankServer::welcome_all() {
  const Fd roster = bootstrap::seal(launch_.roster);
  bootstrap::Answer welcome{.job = launch_.job + static_cast<std::uint32_t>(round_),
                            .size = roster_.rank_count(),
                            .universe_size = launch_.universe_size,
                            .local_cpus = static_cast<int>(std::exchange(cpus_, {}).size()),
                            .secret = launch_.secret,
                            .spawned = launch_.spawned && round_ == 1,
                            .several_hosts = launch_.several_hosts};
  for (const auto& [rank, seat] : seats_) {
    welcome.app_number = launch_.app_of(rank);
    if (seat.caller != nullptr) send_answer(seat.caller->inlet.fd(), welcome, roster);
  }
}

void RankServer::serve(Caller& caller, Request request, ByteView payload) {
  Seat& seat = *caller.seat;
  switch (request) {
    case Request::kExchange: return add_cards(seat.rank, ByteReader(payload));
    case Request::kBarrier:
      if (is_last_to_arrive()) send_(Event::kBarrier, {});
      return;
    case Request::kWarn:
      if (warned_.emplace(ByteReader(payload).get_text()).second) send_(Event::kNotice, payload);
      return;
    case Request::kRailNews:
      if (rail_news_.passes(bootstrap::RailNews::unpack(payload))) send_(Event::kRailNews, payload);
      return;
    case Request::kQuestion:
      return send_(Event::kQuestion, ByteWriter().put(seat.rank).put_raw(payload).view());
    case Request::kReplyTaken:
      if (!caller.replies.empty()) caller.replies.pop_front();
      return send_next_reply(caller);
    case Request::kStatus:
      if (roll_call_ && std::exchange(caller.owed_status, {}) == roll_call_->number()) {
        roll_call_->take_answer(seat.rank, ByteReader(payload));
      }
      return;
    case Request::kFinalize:
      report_.add_packed(payload);
      seat.in_round = false;
      send_answer(caller.inlet.fd(), {}, {});
      return hang_up(caller);
    case Request::kAbort:
      return send_(Event::kAbort, ByteWriter().put(seat.rank).put_raw(payload).view());
    default: fail("rank {} sent a request that makes no sense", seat.rank);
  }
}

void RankServer::add_cards(int rank, ByteReader request) {
  cards_.put(rank).put_sized(request.get_sized());
  if (rank == roster_.leader_of(host_)) {
    cards_.put(roster_.rank_count() + host_).put_sized(request.get_sized());
  }
  if (is_last_to_arrive()) send_(Event::kCards, std::exchange(cards_, {}).view());
}

bool RankServer::is_last_to_arrive() {
  arrivals_ = (arrivals_ + 1) % seats_.size();
  return arrivals_ == 0;
}

void RankServer::answer_all(const Fd& table) {
  for (const auto& [rank, seat] : seats_) {
    if (seat.caller != nullptr) send_answer(seat.caller->inlet.fd(), {}, table);
  }
}

}  // namespace railmpi::launcher
