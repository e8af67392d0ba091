#include "mpi/io/two_phase.hpp"

#include <algorithm>
#include <cstring>

#include "base/text.hpp"

namespace railmpi::mpi::file {
namespace {

constexpr Offset kNever = kMaxOffset + 1;

// Sends `to(rank)` and receives `from(rank)` where they are not empty. Each rank takes its partners
// in the order of their distance, so that the two ends of a transfer reach it together.
template <typename To, typename From>
void exchange(Schedule& schedule, To to, From from) {
  const int rank = schedule.rank();
  const int size = schedule.size();
  for (int distance = 1; distance < size; ++distance) {
    const int source = (rank - distance + size) % size;
    const int target = (rank + distance) % size;
    if (from(source).size != 0) schedule.receive(source, from(source));
    if (to(target).size != 0) schedule.send(target, to(target));
  }
  schedule.copy(to(rank), from(rank));
}

Buffer buffer_of(const std::vector<Run>& runs) {
  return Buffer::of(std::as_bytes(std::span(runs)));
}

}  // namespace

TwoPhase::TwoPhase(Striping striping, Offset first, const DiskAccess& transfer, Storage& storage)
    : striping_(std::move(striping)), transfer_(transfer), storage_(storage), lowest_(first) {}

void TwoPhase::plan(Schedule& schedule) {
  switch (stage_) {
    case Stage::kAnnounce: return announce(schedule);
    case Stage::kDescribe: return describe(schedule);
    case Stage::kMove: return move(schedule);
  }
}

void TwoPhase::take_stock() {
  switch (stage_) {
    case Stage::kAnnounce: stage_ = Stage::kDescribe; break;
    case Stage::kDescribe:
      for (Parcel& parcel : served_) lay_out(parcel);
      stage_ = Stage::kMove;
      break;
    case Stage::kMove:
      if (transfer_.direction() == Direction::kRead && !packed_.empty()) {
        transfer_.stream().unpack(slice_.start, packed_);
      }
      lowest_ = std::ranges::min(heard_, {}, &Notice::next).next;
      stage_ = Stage::kAnnounce;
      break;
  }
}

// A stripe is read before its data move, and written after.
bool TwoPhase::needs_disk() const {
  const Stage next = transfer_.direction() == Direction::kRead ? Stage::kMove : Stage::kAnnounce;
  return stage_ == next && wanted().size != 0;
}

void TwoPhase::use_disk() { transfer_.direction() == Direction::kRead ? load() : store(); }

bool TwoPhase::over() const { return lowest_ == kNever; }

void TwoPhase::announce(Schedule& schedule) {
  own_.assign(schedule.size(), {});
  served_.assign(schedule.size(), {});
  cut_round(schedule.rank());

  const Run& part = transfer_.part();
  const Offset next =
      slice_.end() < part.size ? transfer_.view().locate(part.start + slice_.end()) : kNever;
  told_.clear();
  for (const Parcel& parcel : own_) told_.push_back({std::ssize(parcel.runs), next});
  heard_.resize(told_.size());
  collective::alltoall(schedule, blocks_of(told_), blocks_of(heard_));
}

// Divides what this rank has in the round's stripes among their aggregators.
void TwoPhase::cut_round(int own_rank) {
  const auto& [aggregators, stripe_size] = striping_;
  const View& view = transfer_.view();
  const Buffer& stream = transfer_.stream();
  const Count first = lowest_ / stripe_size;
  const Count last = first + std::ssize(aggregators);

  Run rest{transfer_.part().start + slice_.end(), transfer_.part().size - slice_.end()};
  slice_ = {slice_.end(), view.size_before(rest, last * stripe_size)};
  packed_.resize(stream.contiguous() ? 0 : slice_.size);
  if (transfer_.direction() == Direction::kWrite && !packed_.empty()) {
    stream.pack(slice_.start, packed_);
  }
  std::byte* data = stream.contiguous() ? stream.base + slice_.start : packed_.data();
  for (Count index = first; index < last; ++index) {
    const Run stripe{index * stripe_size, stripe_size};
    const int aggregator = aggregators[index % std::ssize(aggregators)];
    if (aggregator == own_rank) stripe_ = stripe;
    const Count size = view.size_before(rest, stripe.end());
    own_[aggregator].runs = view.runs({rest.start, size});
    own_[aggregator].data = {data, static_cast<std::size_t>(size)};
    data += size;
    rest = {rest.start + size, rest.size - size};
  }
}

void TwoPhase::describe(Schedule& schedule) {
  for (int rank = 0; rank < schedule.size(); ++rank) {
    const Count runs = heard_[rank].runs;
    if (runs < 0 || runs > stripe_.size) {
      fail(ErrorClass::kIntern, "rank {} announced {} pieces of a stripe", rank, runs);
    }
    served_[rank].runs.resize(runs);
  }
  exchange(
      schedule, [&](int rank) { return buffer_of(own_[rank].runs); },
      [&](int rank) { return buffer_of(served_[rank].runs); });
}

void TwoPhase::move(Schedule& schedule) {
  const auto own = [&](int rank) { return own_[rank].data; };
  const auto served = [&](int rank) { return served_[rank].data; };
  if (transfer_.direction() == Direction::kWrite) return exchange(schedule, own, served);
  exchange(schedule, served, own);
}

// Makes a client's runs a buffer within the stripe, so that its message needs no further copy.
void TwoPhase::lay_out(Parcel& parcel) {
  if (parcel.runs.empty()) return;
  if (memory_.data() == nullptr) memory_ = Mapping::anonymous(stripe_.size);
  datatype::PatternBuilder pattern;
  Offset reached = stripe_.start;
  for (const Run& run : parcel.runs) {
    if (run.start < reached || run.size <= 0 || run.size > stripe_.end() - run.start) {
      fail(ErrorClass::kIntern, "a rank named {} bytes at {}, which are not next in its stripe",
           run.size, run.start);
    }
    pattern.add_run(run.start - stripe_.start, run.size);
    reached = run.end();
  }
  const datatype::Layout& layout = parcel.layout.emplace(pattern.finish(), stripe_.size);
  parcel.data =
      parcel.runs.size() == 1
          ? Buffer::of(in_stripe(parcel.runs.front()))
          : Buffer{memory_.data(), static_cast<std::size_t>(layout.pattern()->size()), &layout};
}

// From the first byte of the stripe that any rank named to the last.
Run TwoPhase::wanted() const {
  Offset first = stripe_.end();
  Offset end = stripe_.start;
  for (const Parcel& parcel : served_) {
    if (parcel.runs.empty()) continue;
    first = std::min(first, parcel.runs.front().start);
    end = std::max(end, parcel.runs.back().end());
  }
  return {first, std::max<Count>(end - first, 0)};
}

MutableBytes TwoPhase::in_stripe(const Run& run) const {
  return memory_.bytes().subspan(run.start - stripe_.start, run.size);
}

void TwoPhase::load() {
  const Run range = wanted();
  if (storage_.read(range.start, in_stripe(range)) < range.size) {
    fail(ErrorClass::kIo, "{} became shorter while it was read", in_quotes(storage_.path()));
  }
}

// Marking bytes joins the ranks' runs in less time than sorting them would.
void TwoPhase::store() {
  const Run range = wanted();
  std::string marks(range.size, '-');
  for (const Parcel& parcel : served_) {
    for (const Run& run : parcel.runs) std::memset(&marks[run.start - range.start], '+', run.size);
  }
  for (std::size_t start = 0; start < marks.size();) {
    const std::size_t end = std::min(marks.find('-', start), marks.size());
    const Run given{range.start + static_cast<Count>(start), static_cast<Count>(end - start)};
    storage_.write(given.start, in_stripe(given));
    start = marks.find('+', end);
  }
}

}  // namespace railmpi::mpi::file
