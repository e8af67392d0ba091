// Prefix reductions by doubling: before the round of distance d, a rank holds the reduction of the
// d ranks that end with itself.
#include "collective/algorithms/planning.hpp"

namespace railmpi::collective {
namespace {

void refuse_intercommunicator(const Team& team) {
  if (team.inter()) fail(ErrorClass::kComm, "a scan is not defined on an intercommunicator");
}

// Says whether anything arrives.
bool shift(Schedule& schedule, int distance, const Buffer& data, const Buffer& room) {
  const int rank = schedule.rank();
  if (distance < schedule.size() - rank) schedule.send(rank + distance, data);
  if (distance > rank) return false;
  schedule.receive(rank - distance, room);
  schedule.wait();
  return true;
}

}  // namespace

void scan(Schedule& schedule, const Operands& operands, Count count) {
  refuse_intercommunicator(schedule.team());
  Buffer partial = packed_operand(schedule, operands, count);
  const Buffer receive = operands.reduction.type().buffer(operands.receive, count);
  const Buffer out = packed_room(schedule, receive);
  const Buffer incoming = schedule.scratch(partial.size);
  for (int distance = 1; distance < schedule.size(); distance *= 2) {
    if (!shift(schedule, distance, partial, incoming)) continue;
    schedule.combine(incoming, partial, out);
    partial = out;
  }
  schedule.copy(partial, receive);
}

void exscan(Schedule& schedule, const Operands& operands, Count count) {
  refuse_intercommunicator(schedule.team());
  Buffer partial = packed_operand(schedule, operands, count);
  const Buffer receive = operands.reduction.type().buffer(operands.receive, count);
  const Buffer out = packed_room(schedule, receive);
  const Buffer incoming = schedule.scratch(partial.size);
  const Buffer inclusive = schedule.scratch(partial.size);
  for (int distance = 1; distance < schedule.size(); distance *= 2) {
    if (!shift(schedule, distance, partial, incoming)) continue;
    const bool sends_again = 2 * distance < schedule.size() - schedule.rank();
    if (sends_again) {
      schedule.combine(incoming, partial, inclusive);
      partial = inclusive;
    }
    if (distance == 1) {
      schedule.copy(incoming, out);
    } else {
      schedule.combine(incoming, out, out);
    }
  }
  if (schedule.rank() != 0) schedule.copy(out, receive);
}

}  // namespace railmpi::collective
