#include "mpi/io/two_phase.hpp"

#include <algorithm>

#include "mpi/io/outcome.hpp"

namespace railmpi::mpi::file {
namespace {

constexpr Count kSmallestStripe = 4 * kKiB;

// What a notice has no room for.
std::optional<Buffer> later_series(const Parcel& parcel) {
  if (parcel.series.size() == 1) return {};
  return Buffer::of(std::as_bytes(std::span(parcel.series).subspan(1)));
}

// Moves the `contents` of each parcel that has any. Each rank takes its partners in the order of
// their distance, so that the two ends of a transfer reach it together.
template <typename Contents>
void exchange(Schedule& schedule, std::span<const Parcel> out, std::span<const Parcel> in,
              Contents contents) {
  struct Transfer {
    int distance;
    bool sends;
    int rank;
    Buffer data;
  };
  std::vector<Transfer> transfers;
  const auto add = [&](const Parcel& parcel, bool sends) {
    const std::optional<Buffer> data = contents(parcel);
    if (!data) return;
    const int ahead = sends ? parcel.rank - schedule.rank() : schedule.rank() - parcel.rank;
    transfers.push_back({ahead > 0 ? ahead : ahead + schedule.size(), sends, parcel.rank, *data});
  };
  for (const Parcel& parcel : out) add(parcel, true);
  for (const Parcel& parcel : in) add(parcel, false);
  std::ranges::sort(transfers, {},
                    [](const Transfer& each) { return std::pair(each.distance, each.sends); });

  Buffer own_room;
  for (const auto& [distance, sends, rank, data] : transfers) {
    if (rank != schedule.rank()) {
      sends ? schedule.send(rank, data) : schedule.receive_at_most(rank, data);
    } else if (sends) {
      schedule.copy(data, own_room);
    } else {
      own_room = data;
    }
  }
}

}  // namespace

void TwoPhase::Census::merge(const Census& other) {
  clients += other.clients;
  next = std::min(next, other.next);
  end = std::min(end, other.end);
  needy += other.needy;
}

TwoPhase::TwoPhase(const Domains& domains, Offset first, Direction direction, DiskAccess* transfer,
                   Storage& storage, Stripe& stripe)
    : domains_(domains),
      direction_(direction),
      transfer_(transfer),
      storage_(storage),
      stripe_(stripe),
      lowest_(first) {}

void TwoPhase::plan(Schedule& schedule) {
  switch (stage_) {
    case Stage::kCount: return count(schedule);
    case Stage::kAnnounce: return announce(schedule);
    case Stage::kDescribe: return describe(schedule);
    case Stage::kMove: return move(schedule);
    case Stage::kOver: return;
  }
}

void TwoPhase::take_stock() {
  switch (stage_) {
    case Stage::kCount: return after_count();
    case Stage::kAnnounce: return after_announce();
    case Stage::kDescribe:
      for (Parcel& parcel : served_) stripe_.lay_out(parcel);
      stage_ = Stage::kMove;
      return;
    case Stage::kMove:
      lowest_ = census_.front().next;
      // A read ends with one more census, which says how much of its last round was in the file.
      stage_ = lowest_ == kNever && direction_ == Direction::kWrite ? Stage::kOver : Stage::kCount;
      return;
    case Stage::kOver: return;
  }
}

// A stripe is read before its data move, and written after.
bool TwoPhase::needs_disk() const {
  if (served_.empty()) return false;
  if (direction_ == Direction::kRead) return stage_ == Stage::kMove;
  return stage_ == Stage::kCount || stage_ == Stage::kOver;
}

void TwoPhase::use_disk() {
  if (direction_ == Direction::kWrite) return stripe_.store(storage_, served_);
  end_ = stripe_.load(storage_, served_).value_or(kNever);
}

void TwoPhase::count(Schedule& schedule) {
  own_.clear();
  served_.clear();
  census_.assign(domains_.aggregators.size(), {.end = end_});
  turn_ = std::ranges::find(domains_.aggregators, schedule.rank()) - domains_.aggregators.begin();
  Outcome preparation;
  preparation.attempt([&] { prepare_round(); });
  census_.front().needy = preparation.failed() ? 1 : 0;
  merger_.plan_allreduce(schedule, census_);
}

void TwoPhase::prepare_round() {
  last_slice_ = std::exchange(slice_, {slice_.end(), 0});
  if (is_aggregator()) stripe_.reserve(domains_.stripe_size);
  if (transfer_ == nullptr) return;
  cut_round();
  if (!transfer_->stream().contiguous()) packed_.reserve(slice_.size);
}

// Divides what this rank has in the round's stripes among their aggregators.
void TwoPhase::cut_round() {
  const std::span<const int> aggregators = domains_.aggregators;
  const View& view = transfer_->view();
  const Count last = domains_.stripe_at(lowest_) + std::ssize(aggregators);
  while (slice_.end() < transfer_->part().size) {
    const Run rest = in_view({slice_.end(), transfer_->part().size - slice_.end()});
    const Offset next = view.locate(rest.start);
    const Count stripe = domains_.stripe_at(next);
    if (stripe >= last) {
      for (Census& each : census_) each.next = next;
      return;
    }
    const Count size = view.size_before(rest, domains_.range_of(stripe).end());
    Parcel& parcel = own_.emplace_back();
    parcel.rank = aggregators[turn_of(stripe)];
    parcel.series = view.series({rest.start, size});
    parcel.data.size = size;
    census_[turn_of(stripe)].clients = 1;
    slice_.size += size;
  }
}

void TwoPhase::after_count() {
  end_ = census_.front().end;
  stage_ = lowest_ == kNever || end_ != kNever ? Stage::kOver : Stage::kAnnounce;
  if (transfer_ != nullptr) finish_last_round();
  if (over()) return;
  if (census_.front().needy != 0) return shrink_round();
  if (transfer_ == nullptr) return;

  const Buffer& stream = transfer_->stream();
  if (!stream.contiguous()) {
    packed_.resize(slice_.size);
    if (direction_ == Direction::kWrite) stream.pack(slice_.start, packed_);
  }
  std::byte* data = stream.contiguous() ? stream.base + slice_.start : packed_.data();
  for (Parcel& parcel : own_) parcel.data.base = std::exchange(data, data + parcel.data.size);
}

void TwoPhase::finish_last_round() {
  const Buffer& stream = transfer_->stream();
  if (end_ != kNever) transfer_->stop_at(end_);
  if (direction_ == Direction::kRead && !stream.contiguous()) {
    const Count read = std::min(last_slice_.end(), transfer_->part().size) - last_slice_.start;
    if (read > 0) stream.unpack(last_slice_.start, ByteView(packed_).first(read));
  }
}

void TwoPhase::shrink_round() {
  starved_ = domains_.stripe_size <= kSmallestStripe;
  stage_ = starved_ ? Stage::kOver : Stage::kCount;
  domains_.stripe_size /= 2;
  slice_.size = 0;
  // What this rank did get may be what it lacks for the rest.
  stripe_ = {};
  packed_ = Bytes();
}

void TwoPhase::check() const {
  if (starved_) fail(ErrorClass::kNoMem, "a rank has no memory for collective buffering");
}

// An aggregator cannot know who is first, so all of these are under way at once.
void TwoPhase::announce(Schedule& schedule) {
  const std::span<const int> aggregators = domains_.aggregators;
  heard_.resize(is_aggregator() ? census_[turn_].clients : 0);
  if (!heard_.empty()) {
    const Count first = domains_.stripe_at(lowest_);
    const Count stripe = first + turn_of(turn_ + std::ssize(aggregators) - turn_of(first));
    stripe_.move_to(domains_.range_of(stripe));
  }
  told_.resize(own_.size());
  schedule.allow_in_flight(heard_.size() + told_.size());

  std::span<Notice> from_others = heard_;
  for (std::size_t index = 0; index < own_.size(); ++index) {
    const Parcel& parcel = own_[index];
    told_[index] = {schedule.rank(), std::ssize(parcel.series), parcel.series.front()};
    if (parcel.rank != schedule.rank()) {
      schedule.send(parcel.rank, Buffer::of(bytes_of(told_[index])));
    } else {
      from_others.front() = told_[index];
      from_others = from_others.subspan(1);
    }
  }
  for (Notice& notice : from_others) {
    schedule.receive(engine::kAnySource, Buffer::of(bytes_of(notice)));
  }
}

void TwoPhase::after_announce() {
  for (const Notice& notice : heard_) {
    if (notice.series < 1 || notice.series > stripe_.range().size) {
      fail(ErrorClass::kIntern, "rank {} announced {} pieces of a stripe", notice.rank,
           notice.series);
    }
    Parcel& parcel = served_.emplace_back();
    parcel.rank = static_cast<int>(notice.rank);
    parcel.series.assign(notice.series, notice.first);
  }
  stage_ = Stage::kDescribe;
}

void TwoPhase::describe(Schedule& schedule) { exchange(schedule, own_, served_, later_series); }

void TwoPhase::move(Schedule& schedule) {
  const auto data = [](const Parcel& parcel) { return std::optional(parcel.data); };
  if (direction_ == Direction::kWrite) return exchange(schedule, own_, served_, data);
  exchange(schedule, served_, own_, data);
}

}  // namespace railmpi::mpi::file
