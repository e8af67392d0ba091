#include "sim/traffic.hpp"

#include <algorithm>

namespace railmpi::sim {
namespace {

constexpr std::size_t kLargest = 128 * kKiB;
constexpr int kTags = 3;

std::size_t draw_size(Random& random) {
  // Around the limits of inline sends, small slots, eager messages and zero copy.
  constexpr std::array<std::size_t, 4> kEdges{200, 240, 8 * kKiB, 16 * kKiB};
  if (random.percent(25)) return kEdges[random.below(kEdges.size())] - 40 + random.below(80);
  return random.below(kLargest >> random.below(17));
}

}  // namespace

RandomTraffic::RandomTraffic(Random& random, int ranks, int rounds, int messages_per_round,
                             Spice spice)
    : random_(random), spice_(spice), rounds_(rounds) {
  engine::ContextId context = 0;
  for (Round& round : rounds_) {
    round.context = ++context;
    for (int rank = 0; rank < ranks; ++rank) {
      round.wildcards.push_back({random.percent(50), random.percent(50)});
    }
    round.messages.resize(messages_per_round);
    for (Message& message : round.messages) {
      message.from = static_cast<int>(random.below(ranks));
      message.to = static_cast<int>(random.below(ranks));
      message.tag = static_cast<int>(random.below(kTags));
      const bool large = random.percent(spice.large);
      message.size = large ? kLargest - random.below(kLargest / 2) : draw_size(random);
      if (spice.small != 0 && random.percent(spice.small)) message.size %= 100;
      if (random.percent(20)) message.mode = engine::SendMode::kSynchronous;
      message.salt = random.next();
      round.largest = std::max(round.largest, message.size);
    }
  }
}

std::size_t RandomTraffic::network_bytes() const {
  std::size_t total = 0;
  for (const Round& round : rounds_) {
    for (const Message& message : round.messages) {
      if (message.from != message.to) total += message.size;
    }
  }
  return total;
}

void RandomTraffic::run(Rank& rank) const {
  for (const Round& round : rounds_) play(rank, round);
}

void RandomTraffic::play(Rank& rank, const Round& round) const {
  engine::Engine& engine = rank.engine();
  const Wildcards open = round.wildcards[rank.id()];
  std::deque<Transfer> sends;
  std::deque<Transfer> receives;
  for (const Message& message : round.messages) {
    if (message.from == rank.id()) {
      Transfer& send = sends.emplace_back();
      send.data = pattern(message.size, message.salt);
      const engine::Envelope envelope{round.context, message.from, message.tag};
      const auto data = datatype::Buffer::of(send.data);
      if (message.mode != engine::SendMode::kStandard ||
          !(message.salt % 4 == 0 ? engine.try_send(message.to, envelope, data)
                                  : engine.try_send_soon(message.to, envelope, data))) {
        engine.send(send.request, message.to, envelope, data, message.mode);
      }
      // The buffer is the program's again.
      if (send.request.done()) fill_pattern(send.data, 0);
    }
    if (message.to == rank.id()) {
      Transfer& receive = receives.emplace_back();
      receive.data.resize(open.source ? round.largest : message.size);
      engine.receive(receive.request,
                     {round.context, open.source ? engine::kAnySource : message.from,
                      open.tag ? engine::kAnyTag : message.tag},
                     datatype::Buffer::of(receive.data));
    }
    if (random_.percent(20)) engine.poll();
    if (random_.percent(2)) rank.compute(random_.between(1us, 50ms));
    if (random_.percent(spice_.long_pause)) {
      (rank.*(random_.percent(80) ? &Rank::compute : &Rank::stop))(random_.between(1ms, 3s));
    }
  }
  for (Transfer& send : sends) {
    engine.wait(send.request);
    send.data = {};
  }
  for (const Transfer& receive : receives) engine.wait(receive.request);
  check(round, rank.id(), receives);
}

// Messages do not overtake: in the order of posting, each receive got the first message of its
// sender that it accepts and that no earlier receive had taken.
void RandomTraffic::check(const Round& round, int rank, const std::deque<Transfer>& receives) {
  std::vector<Message> unmatched = round.messages;
  for (const auto& [request, data] : receives) {
    const auto expected = std::find_if(
        unmatched.begin(), unmatched.end(), [&, &request = request](const Message& message) {
          return message.to == rank && message.from == request.source() &&
                 (round.wildcards[rank].tag || message.tag == request.tag());
        });
    RAILMPI_REQUIRE(expected != unmatched.end());
    RAILMPI_REQUIRE(request.tag() == expected->tag && request.sent_size() == expected->size);
    RAILMPI_REQUIRE(has_pattern(ByteView(data).first(expected->size), expected->salt));
    unmatched.erase(expected);
  }
}

}  // namespace railmpi::sim
