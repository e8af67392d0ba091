#include "mpi/io/stripe.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace railmpi::mpi::file {
namespace {

// The bytes that any parcel names. Marking them joins the runs in less time than sorting would.
class Coverage {
 public:
  explicit Coverage(std::span<const Parcel> parcels) {
    Offset end = 0;
    Count all_bits = 0;
    for (const Parcel& parcel : parcels) {
      first_ = std::min(first_, parcel.series.front().start);
      end = std::max(end, parcel.series.back().back().end());
      for (const Series& series : parcel.series) {
        all_bits |= series.start | series.size | (series.count > 1 ? series.stride : 0);
      }
    }
    shift_ = std::countr_zero(static_cast<Word>(all_bits));
    size_ = (end - first_) >> shift_;
    words_.resize(size_ / kBits + 1);
    for (const Parcel& parcel : parcels) {
      for (const Series& series : parcel.series) {
        for (Count index = 0; index < series.count; ++index) mark(series[index]);
      }
    }
  }

  // The next run, which takes in holes of up to this size.
  std::optional<Run> next(Count largest_hole) {
    if (reached_ == size_) return {};
    const Count start = reached_;
    Count end = 0;
    do {
      end = find(reached_, kFull);
      reached_ = find(end, 0);
    } while (reached_ != size_ && (reached_ - end) << shift_ <= largest_hole);
    return Run{first_ + (start << shift_), (end - start) << shift_};
  }

 private:
  using Word = std::uint64_t;
  static constexpr Count kBits = 64;
  static constexpr Word kFull = ~Word{0};

  void mark(const Run& run) {
    const Word first = (run.start - first_) >> shift_;
    const Word last = first + (run.size >> shift_) - 1;
    Word mask = kFull << first % kBits;
    for (Word index = first / kBits; index < last / kBits; ++index) {
      words_[index] |= std::exchange(mask, kFull);
    }
    words_[last / kBits] |= mask & (kFull >> (kBits - 1 - last % kBits));
  }

  // The first bit from here that differs from those of `skipped`, or the size.
  Count find(Count from, Word skipped) const {
    std::size_t index = from / kBits;
    Word word = (words_[index] ^ skipped) & (kFull << from % kBits);
    while (word == 0 && ++index < words_.size()) word = words_[index] ^ skipped;
    return std::min(size_, static_cast<Count>(index) * kBits + std::countr_zero(word));
  }

  Offset first_ = kMaxOffset;
  // A bit stands for the largest power of two that divides all offsets and sizes.
  int shift_ = 0;
  Count size_ = 0;
  Count reached_ = 0;
  std::vector<Word> words_;
};

Count size_before(const Series& series, Offset end) {
  if (series.back().end() <= end) return series.count * series.size;
  if (series.start >= end) return 0;
  const Count whole = series.count == 1 ? 0 : (end - series.start) / series.stride;
  return whole * series.size + std::min(series.size, end - series[whole].start);
}

bool ascends_within(const Series& series, Offset first, Offset end) {
  if (series.start < first || series.size <= 0 || series.size > end - series.start) return false;
  if (series.count == 1) return true;
  return series.count > 1 && series.stride >= series.size &&
         series.count - 1 <= (end - series[0].end()) / series.stride;
}

}  // namespace

void Stripe::reserve(Count size) {
  if (std::ssize(memory_.bytes()) >= size) return;
  memory_ = {};
  memory_ = Mapping::anonymous(size);
}

void Stripe::lay_out(Parcel& parcel) {
  Offset reached = range_.start;
  for (const Series& series : parcel.series) {
    if (!ascends_within(series, reached, range_.end())) {
      fail(ErrorClass::kIntern, "rank {} named {} bytes at {}, which are not next in its stripe",
           parcel.rank, series.size, series.start);
    }
    reached = series.back().end();
  }
  if (const Run first = parcel.series.front()[0]; first.end() == reached) {
    parcel.data = Buffer::of(at(first));
    return;
  }

  datatype::PatternBuilder all;
  for (const Series& series : parcel.series)
    all.add_runs(series.start - range_.start, series.count, series.stride, series.size);
  const datatype::Layout& layout = parcel.layout.emplace(all.finish(), range_.size);
  parcel.data = {memory_.data(), static_cast<std::size_t>(layout.pattern()->size()), &layout};
}

std::optional<Offset> Stripe::load(const Storage& storage, std::span<Parcel> parcels) {
  Coverage wanted(parcels);
  while (const std::optional<Run> run = wanted.next(storage.step(Direction::kRead))) {
    const Offset end = run->start + storage.read(run->start, at(*run));
    if (end == run->end()) continue;
    for (Parcel& parcel : parcels) {
      parcel.data.size = 0;
      for (const Series& series : parcel.series) parcel.data.size += size_before(series, end);
    }
    return end;
  }
  return {};
}

// Short runs are packed over the part of the stripe that has been dealt with, and go together.
void Stripe::store(Storage& storage, std::span<const Parcel> parcels) {
  constexpr std::size_t kMostRuns = 4096;
  std::vector<Series> runs;
  std::size_t packed = 0;
  const auto write_packed = [&] {
    storage.write(std::exchange(runs, {}), memory_.bytes().first(std::exchange(packed, 0)));
  };
  Coverage given(parcels);
  while (const std::optional<Run> run = given.next(0)) {
    if (run->size >= storage.step(Direction::kWrite)) {
      storage.write(run->start, at(*run));
      continue;
    }
    std::memmove(memory_.data() + packed, at(*run).data(), run->size);
    packed += run->size;
    runs.push_back({run->start, run->size});
    if (runs.size() == kMostRuns) write_packed();
  }
  write_packed();
}

}  // namespace railmpi::mpi::file
