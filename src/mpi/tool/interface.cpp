#include "mpi/tool/interface.hpp"

#include <map>

namespace railmpi::mpi::tool {

using Meters = std::map<Ticket, Meter>;

struct Holdings {
  int openings = 0;
  Ticket last_ticket = kAllHandles;
  std::map<Ticket, const Control*> controls;
  std::map<Ticket, Meters> sessions;
};

namespace {

Holdings& holdings() { return *instance->tool_holdings; }

template <typename Held>
Ticket issue(std::map<Ticket, Held>& held, Held value) {
  return held.emplace(++holdings().last_ticket, std::move(value)).first->first;
}

template <typename Held>
auto redeem(std::map<Ticket, Held>& held, Ticket ticket, Refusal otherwise) {
  const auto found = held.find(ticket);
  if (found == held.end()) throw Refused(otherwise);
  return found;
}

Meters& meters_of(Ticket session) {
  return redeem(holdings().sessions, session, Refusal::kInvalidSession)->second;
}

template <typename Action>
void on_meters(Ticket session, Ticket ticket, Action action) {
  if (ticket != kAllHandles) return action(meter_of(session, ticket));
  for (auto& [each, meter] : meters_of(session)) action(meter);
}

}  // namespace

void Meter::start() {
  if (!mark_) mark_ = counter_->total();
}

void Meter::stop() {
  counted_ = read();
  mark_.reset();
}

std::uint64_t Meter::read() const { return counted_ + (mark_ ? counter_->total() - *mark_ : 0); }

std::uint64_t Meter::exchange(std::uint64_t value) {
  if (mark_) {
    const std::uint64_t total = counter_->total();
    counted_ += total - *std::exchange(mark_, total);
  }
  return std::exchange(counted_, value);
}

ThreadLevel init_thread(ThreadLevel required) {
  catalogue();
  ++holdings().openings;
  return required;
}

void finalize() {
  if (--holdings().openings != 0) return;
  holdings().controls.clear();
  holdings().sessions.clear();
}

void require_open() {
  if (holdings().openings == 0) throw Refused(Refusal::kNotInitialized);
}

Ticket cvar_handle_alloc(int index) {
  return issue(holdings().controls, &entry_at(catalogue().controls, index));
}

void cvar_handle_free(Ticket ticket) {
  holdings().controls.erase(redeem(holdings().controls, ticket, Refusal::kInvalidHandle));
}

const Control& control_of(Ticket ticket) {
  return *redeem(holdings().controls, ticket, Refusal::kInvalidHandle)->second;
}

Ticket pvar_session_create() { return issue(holdings().sessions, {}); }

void pvar_session_free(Ticket session) {
  holdings().sessions.erase(redeem(holdings().sessions, session, Refusal::kInvalidSession));
}

Ticket pvar_handle_alloc(Ticket session, int index) {
  Meters& meters = meters_of(session);
  return issue(meters, Meter(entry_at(catalogue().counters, index)));
}

void pvar_handle_free(Ticket session, Ticket ticket) {
  Meters& meters = meters_of(session);
  meters.erase(redeem(meters, ticket, Refusal::kInvalidHandle));
}

Meter& meter_of(Ticket session, Ticket ticket) {
  return redeem(meters_of(session), ticket, Refusal::kInvalidHandle)->second;
}

void pvar_start(Ticket session, Ticket ticket) {
  on_meters(session, ticket, [](Meter& meter) { meter.start(); });
}

void pvar_stop(Ticket session, Ticket ticket) {
  on_meters(session, ticket, [](Meter& meter) { meter.stop(); });
}

void pvar_reset(Ticket session, Ticket ticket) {
  on_meters(session, ticket, [](Meter& meter) { meter.exchange(0); });
}

}  // namespace railmpi::mpi::tool
