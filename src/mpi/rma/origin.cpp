#include "mpi/rma/origin.hpp"

#include <algorithm>

#include "mpi/core/runtime.hpp"

namespace railmpi::mpi::window {
namespace {

// This bounds the memory at both ends.
constexpr std::size_t kMostUnderWay = 128;
// A longer put of one run goes straight from the program's buffer into the window.
constexpr std::size_t kLargestCopiedPut = 4 * kKiB;
constexpr int kLastTicket = kMaxTag - 1;

MutableBytes extend(Bytes& bytes, std::size_t size) {
  bytes.resize(bytes.size() + size);
  return MutableBytes(bytes).last(size);
}

void append(Bytes& bytes, ByteView more) {
  copy_bytes(extend(bytes, more.size()).data(), more.data(), more.size());
}

}  // namespace

void Origin::put(int rank, const Data& from, const Buffer& place) {
  const EngineAccess engine;
  const std::size_t size = from.buffer.size;
  if (!place.contiguous() || size <= kLargestCopiedPut) {
    return in_pieces(rank, {.verb = Verb::kPut}, from.buffer, place, {}, {0, size}, kLargestPiece);
  }
  Errand& errand = begin(rank, {.verb = Verb::kBulkPut}, place, 0, size);
  errand.datatype = from.keep();
  expect_receipt(rank, errand);
  send(rank, errand);
  engine->send(errand.bulk, comm_.peer(rank), comm_.outgoing(errand.ticket), from.buffer);
}

void Origin::get(int rank, const Data& into, const Buffer& place) {
  const EngineAccess engine;
  if (!place.contiguous()) {
    return in_pieces(rank, {.verb = Verb::kGet}, {}, place, into, {0, place.size}, kLargestPiece);
  }
  Errand& errand = begin(rank, {.verb = Verb::kGet}, place, 0, place.size);
  errand.datatype = into.keep();
  expect(rank, errand, {into.buffer.base, place.size, into.buffer.layout});
  send(rank, errand);
}

void Origin::accumulate(int rank, const Arithmetic& arithmetic, const Buffer& operand,
                        const Buffer& place, const Data& former, Stretch stretch) {
  const EngineAccess engine;
  const Header header{.verb = former.buffer.size == 0 ? Verb::kAccumulate : Verb::kGetAccumulate,
                      .operation = arithmetic.operation,
                      .basic = arithmetic.basic};
  in_pieces(rank, header, operand, place, former, stretch,
            kLargestPiece - kLargestPiece % arithmetic.unit);
}

void Origin::compare_and_swap(int rank, ByteView desired, ByteView expected, const Buffer& place,
                              const Data& former) {
  const EngineAccess engine;
  Errand& errand = begin(rank, {.verb = Verb::kSwap}, place, 0, place.size);
  append(errand.bytes, desired);
  append(errand.bytes, expected);
  expect(rank, errand, former.buffer);
  send(rank, errand);
}

void Origin::in_pieces(int rank, const Header& header, const Buffer& operand, const Buffer& place,
                       const Data& result, Stretch stretch, std::size_t piece) {
  for (std::size_t offset = stretch.begin; offset < stretch.end; offset += piece) {
    const std::size_t now = std::min(piece, stretch.end - offset);
    Errand& errand = begin(rank, header, place, offset, now);
    if (operand.size != 0) operand.pack(offset, extend(errand.bytes, now));
    if (!result.buffer.contiguous()) {
      errand.datatype = result.keep();
      errand.scattered = result.buffer;
      errand.offset = offset;
      errand.piece.resize(now);
      expect(rank, errand, Buffer::of(errand.piece));
    } else if (result.buffer.size != 0) {
      expect(rank, errand, {result.buffer.base + offset, now});
    }
    send(rank, errand);
  }
}

// It is in no lane, since the answer may be long in coming.
void Origin::lock(int rank, Claim claim) {
  const EngineAccess engine;
  Errand errand;
  strips_.clear();
  write(errand, {.verb = Verb::kLock, .claim = claim});
  expect_receipt(rank, errand);
  transmit(rank, errand);
  engine->wait_until([&] { return errand.done(); });
}

void Origin::tell(int rank, Verb verb, Claim claim) {
  const EngineAccess engine;
  transmit(rank, begin(rank, {.verb = verb, .claim = claim}));
}

void Origin::settle(int rank, Reach reach) {
  const auto found = lanes_.find(rank);
  if (found == lanes_.end()) return;
  const EngineAccess engine;
  Lane& lane = found->second;
  if (reach == Reach::kRemote) confirm(lane);
  const Serial serial = lane.issued;
  engine->wait_until([&] { return reached(lane, serial); });
}

void Origin::settle_all(Reach reach) {
  if (listed_.empty()) return;
  const EngineAccess engine;
  // A copy, since other threads use the window during a wait.
  std::vector<std::pair<Lane*, Serial>> goals;
  for (Lane* lane : listed_) goals.emplace_back(lane, 0);
  for (auto& [lane, serial] : goals) {
    if (reach == Reach::kRemote) confirm(*lane);
    serial = lane->issued;
  }
  for (const auto& goal : goals) {
    engine->wait_until([&] { return reached(*goal.first, goal.second); });
  }
  std::erase_if(listed_, [](Lane* lane) {
    lane->listed = lane->unconfirmed || !lane->errands.empty();
    return !lane->listed;
  });
}

void Origin::report_refusal() {
  if (const std::optional<int> rank = std::exchange(refused_by_, std::nullopt)) {
    fail(ErrorClass::kRmaRange, "rank {} refused an access to memory that it has not attached",
         *rank);
  }
}

// No other thread runs between the return of this and the sending of the command.
Origin::Errand& Origin::begin(int rank, const Header& header, const Buffer& place,
                              std::size_t offset, std::size_t size) {
  Lane& lane = lanes_[rank];
  lane.rank = rank;
  runtime->engine->wait_until([&] {
    retire(lane);
    return lane.errands.size() < kMostUnderWay;
  });
  if (!std::exchange(lane.listed, true)) listed_.push_back(&lane);
  strips_.clear();
  if (size != 0) describe(place, offset, size, strips_);
  Errand& errand = recycler_.append_to(lane.errands);
  ++lane.issued;
  write(errand, header);
  return errand;
}

void Origin::write(Errand& errand, Header header) {
  ticket_ = ticket_ == kLastTicket ? 2 : ticket_ + 2;
  header.set_window(comm_.outgoing(0).context);
  header.ticket = errand.ticket = ticket_;
  header.strips = static_cast<std::uint32_t>(strips_.size());
  errand.answer_size = 0;
  errand.bytes.clear();
  append(errand.bytes, bytes_of(header));
  append(errand.bytes, std::as_bytes(std::span(strips_)));
}

void Origin::expect(int rank, Errand& errand, const Buffer& into) {
  errand.answer_size = into.size;
  runtime->engine->receive(errand.answer, comm_.incoming(rank, errand.ticket + 1), into);
}

void Origin::expect_receipt(int rank, Errand& errand) {
  expect(rank, errand, Buffer::of(bytes_of(errand.receipt)));
}

// Commands are carried out in order, so an answer vouches for all those before.
void Origin::send(int rank, Errand& errand) {
  bool& unconfirmed = lanes_[rank].unconfirmed;
  unconfirmed = errand.answer_size == 0 || (unconfirmed && may_be_refused_);
  transmit(rank, errand);
}

void Origin::transmit(int rank, Errand& errand) {
  const engine::Envelope envelope{kCommandContext, comm_.rank(),
                                  command_tag(comm_.outgoing(0).context)};
  runtime->engine->send(errand.command, comm_.peer(rank), envelope, Buffer::of(errand.bytes));
}

void Origin::confirm(Lane& lane) {
  if (!lane.unconfirmed) return;
  Errand& errand = begin(lane.rank, {.verb = Verb::kFlush});
  lane.unconfirmed = false;
  expect_receipt(lane.rank, errand);
  transmit(lane.rank, errand);
}

bool Origin::reached(Lane& lane, Serial serial) {
  retire(lane);
  return lane.issued - lane.errands.size() >= serial;
}

void Origin::retire(Lane& lane) {
  while (!lane.errands.empty() && lane.errands.front().done()) {
    Errand& errand = lane.errands.front();
    if (errand.answer_size != 0 && errand.answer.sent_size() != errand.answer_size) {
      refused_by_ = lane.rank;
    } else if (!errand.piece.empty()) {
      errand.scattered.unpack(errand.offset, errand.piece);
    }
    errand.piece.clear();
    errand.datatype = {};
    recycler_.take_from(lane.errands, lane.errands.begin());
  }
}

}  // namespace railmpi::mpi::window
