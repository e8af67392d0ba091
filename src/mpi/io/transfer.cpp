#include "mpi/io/transfer.hpp"

#include <algorithm>
#include <optional>

namespace railmpi::mpi::file {
namespace {

// Bounds the memory of an access whose data are scattered, in memory or in the file.
constexpr Count kChunk = 4 * kMiB;
// What is read from the page cache should still be in the core's own cache when it is sieved.
constexpr Count kLocalSieve = 64 * kKiB;

// Memory that is not cleared first.
class Scratch {
 public:
  MutableBytes take(Count size) {
    if (size > size_) {
      memory_ = std::make_unique_for_overwrite<std::byte[]>(size);
      size_ = size;
    }
    return {memory_.get(), static_cast<std::size_t>(size)};
  }

 private:
  std::unique_ptr<std::byte[]> memory_;
  Count size_ = 0;
};

// In these two, the data start at this byte of the view's stream.
void write_part(Storage& storage, const View& view, Count byte, ByteView data) {
  if (view.contiguous()) return storage.write(view.locate(byte), data);
  storage.write(view.series({byte, std::ssize(data)}), data);
}

// Stops at the first byte that the file lacks, and returns how many it has read.
Count read_part(const Storage& storage, const View& view, Count byte, MutableBytes room,
                Scratch& sieve) {
  if (view.contiguous()) return storage.read(view.locate(byte), room);
  Clusters clusters(view.series({byte, std::ssize(room)}), storage.step(Direction::kRead),
                    storage.local() ? kLocalSieve : kChunk);
  Count done = 0;
  while (const Cluster* cluster = clusters.next()) {
    const Run& range = cluster->range;
    const bool sieves = range.size != cluster->size;
    const MutableBytes copy = sieves ? sieve.take(range.size) : room.subspan(done, range.size);
    const Count got = storage.read(range.start, copy);
    const Run part{byte + done, cluster->size};
    const Count size = got == range.size ? part.size : view.size_before(part, range.start + got);
    if (sieves) view.gather(copy.data(), range.start, part.start, room.subspan(done, size));
    done += size;
    if (got < range.size) break;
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
  moved_ = true;
  if (part_.size == 0) return;
  std::optional<Storage::Lock> lock;
  if (locks) lock.emplace(storage, view_->range(part_), direction_);

  const bool in_place = stream_.contiguous();
  const Count most = in_place && view_->contiguous() ? part_.size : std::min(part_.size, kChunk);
  Scratch packed;
  Scratch sieve;
  for (Count done = 0; done < part_.size; done += most) {
    const Count size = std::min(most, part_.size - done);
    const MutableBytes chunk =
        in_place ? MutableBytes(stream_.base + done, size) : packed.take(size);
    if (direction_ == Direction::kWrite) {
      if (!in_place) stream_.pack(done, chunk);
      write_part(storage, *view_, part_.start + done, chunk);
    } else {
      const Count got = read_part(storage, *view_, part_.start + done, chunk, sieve);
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
