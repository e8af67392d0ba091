#include "mpi/io/transfer.hpp"

#include <algorithm>
#include <optional>

namespace railmpi::mpi::file {
namespace {

// Bounds the memory of an access whose data are scattered, in memory or in the file.
constexpr Count kChunk = 4 * kMiB;
// Reading through a hole of this size costs less than another system call.
constexpr Count kLargestSievedHole = 16 * kKiB;

void write_runs(Storage& storage, std::span<const Run> runs, ByteView data) {
  for (const Run& run : runs) {
    storage.write(run.start, data.first(run.size));
    data = data.subspan(run.size);
  }
}

// How many runs, from the first, are worth reading at once, and the range that holds them.
std::pair<std::size_t, Run> neighbours(std::span<const Run> runs) {
  Run range = runs.front();
  std::size_t count = 1;
  for (; count < runs.size(); ++count) {
    const Count hole = runs[count].start - range.end();
    if (hole < 0 || hole > kLargestSievedHole || runs[count].end() - range.start > kChunk) break;
    range.size = runs[count].end() - range.start;
  }
  return {count, range};
}

// Stops at the first byte that the file lacks, and returns how many it has read.
Count read_runs(const Storage& storage, std::span<const Run> runs, MutableBytes room) {
  Bytes sieve;
  Count done = 0;
  while (!runs.empty()) {
    const auto [count, range] = neighbours(runs);
    if (count > 1) sieve.resize(range.size);
    const Count got = storage.read(range.start, count > 1 ? sieve : room.subspan(done, range.size));
    for (const Run& run : runs.first(count)) {
      const Count skipped = run.start - range.start;
      const Count size = std::clamp<Count>(got - skipped, 0, run.size);
      if (count > 1) copy_bytes(&room[done], &sieve[skipped], size);
      done += size;
    }
    if (got < range.size) break;
    runs = runs.subspan(count);
  }
  return done;
}

}  // namespace

DiskAccess::DiskAccess(std::shared_ptr<const View> view, Direction direction, const Data& data)
    : view_(std::move(view)),
      direction_(direction),
      data_(data),
      datatype_(*data.datatype),
      stream_(data.buffer) {
  if (view_->representation != nullptr && data.buffer.size != 0) {
    stored_type_ = view_->stored(datatype_->type);
    converted_.resize(stored_type_->packed_size(data.count()));
    stream_ = Buffer::of(converted_);
  }
  if (stream_.size % view_->unit() != 0) {
    fail(ErrorClass::kType, "{} bytes of data are not a whole number of etypes of {}", stream_.size,
         view_->unit());
  }
  if (direction == Direction::kRead) return;
  if (view_->empty() && stream_.size != 0) {
    fail(ErrorClass::kType, "{} bytes cannot be written through an empty filetype", stream_.size);
  }
  if (stored_type_) view_->representation->encode(data_, *stored_type_, converted_);
}

void DiskAccess::place_at(Offset position) {
  part_ = view_->part(position, view_->empty() ? 0 : static_cast<Count>(stream_.size));
}

void DiskAccess::move_alone(Storage& storage, bool locks) {
  if (part_.size == 0) return;
  std::optional<Storage::Lock> lock;
  if (locks) lock.emplace(storage, view_->range(part_), direction_);

  const bool in_place = stream_.contiguous();
  const Count most = in_place && view_->contiguous() ? part_.size : std::min(part_.size, kChunk);
  Bytes packed(in_place ? 0 : most);
  for (Count done = 0; done < part_.size; done += most) {
    const Count size = std::min(most, part_.size - done);
    const MutableBytes chunk(in_place ? stream_.base + done : packed.data(), size);
    const std::vector<Run> runs = view_->runs({part_.start + done, size});
    if (direction_ == Direction::kWrite) {
      if (!in_place) stream_.pack(done, chunk);
      write_runs(storage, runs, chunk);
    } else {
      const Count got = read_runs(storage, runs, chunk);
      if (!in_place) stream_.unpack(done, chunk.first(got));
      if (got < size) part_.size = done + got;
    }
  }
}

Status DiskAccess::finish() {
  if (direction_ == Direction::kWrite) return {.size = data_.buffer.size};
  if (!stored_type_) return {.size = static_cast<std::size_t>(part_.size)};

  // The file may end inside an element.
  Count size = part_.size;
  while (!stored_type_->basic_elements_in(size)) --size;
  const Count elements = *stored_type_->basic_elements_in(size);
  view_->representation->decode(ByteView(converted_).first(size), *stored_type_, elements, data_);
  return {.size = static_cast<std::size_t>(datatype_->type->size_of_basic_elements(elements))};
}

}  // namespace railmpi::mpi::file
