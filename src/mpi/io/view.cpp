#include "mpi/io/view.hpp"

#include <algorithm>

namespace railmpi::mpi::file {
namespace {

using datatype::Order;

// The class is the one that other libraries give.
Order checked_order(std::string_view name, const datatype::Type& type, bool writable) {
  const Order order = datatype::order_of(*type.shape().pattern);
  if (type.true_lower_bound() < 0 || type.extent() < 0) {
    fail(ErrorClass::kIo, "the {} has a negative displacement or extent", name);
  }
  if (order == Order::kBackward) fail(ErrorClass::kIo, "the {}'s displacements decrease", name);
  if (order == Order::kOverlapping && writable) {
    fail(ErrorClass::kIo, "the {} overlaps itself, and the file is open for writing", name);
  }
  return order;
}

}  // namespace

View::View(Offset displacement, TypePtr etype, TypePtr filetype,
           std::string_view representation_name, bool writable)
    : displacement(displacement),
      etype(std::move(etype)),
      filetype(std::move(filetype)),
      representation_name(representation_name),
      representation(
          find_representation(representation_name == "NATIVE" ? "native" : representation_name)),
      tile_(stored(this->filetype)),
      layout_(tile_->shape().pattern, tile_->extent()) {
  if (displacement < 0 || displacement > kMaxOffset) {
    fail(ErrorClass::kArg, "the displacement {} is not between 0 and {}", displacement, kMaxOffset);
  }
  const TypePtr element = stored(this->etype);
  checked_order("etype", *element, writable);
  tile_ascends_ = checked_order("filetype", *tile_, writable) == Order::kForward;
  if (!element->count_in(tile_->size())) {
    fail(ErrorClass::kType, "a filetype of {} bytes is not made of etypes of {}", tile_->size(),
         element->size());
  }
  unit_ = std::max<Count>(element->size(), 1);
}

Run View::part(Offset position, Count size) const {
  if (position < 0) fail(ErrorClass::kArg, "the offset {} is negative", position);
  const __int128_t end = __int128_t{position} * unit_ + size;
  const auto reach = [&] {
    if (empty() || size == 0) return __int128_t{0};
    const __int128_t last_tile = (end - 1) / tile_->size();
    return last_tile * tile_->extent() + displacement + tile_->shape().true_bounds.upper;
  };
  if (end > kMaxOffset || reach() > kMaxOffset) {
    fail(ErrorClass::kArg, "{} bytes at offset {} pass byte {} of the file", size, position,
         kMaxOffset);
  }
  return {position * unit_, size};
}

Offset View::byte_offset(Offset position) const {
  const Run first = part(position, 1);
  return empty() ? displacement : locate(first.start);
}

Offset View::end_position(Offset file_size) const {
  const Count reached = file_size - displacement - tile_->true_lower_bound();
  if (empty() || reached <= 0) return 0;
  const Count tiles = tile_->extent() == 0 ? 1 : (reached - 1) / tile_->extent() + 1;
  const Count size = size_before({0, datatype::checked_product(tiles, tile_->size())}, file_size);
  return (size + unit_ - 1) / unit_;
}

bool View::ascends(const Run& part) const {
  const bool in_one_tile = part.start / tile_->size() == (part.end() - 1) / tile_->size();
  return tile_ascends_ && (in_one_tile || tile_->extent() >= tile_->true_extent());
}

Run View::range(const Run& part) const {
  if (!ascends(part)) return {displacement, kMaxOffset - displacement};
  const Offset first = locate(part.start);
  return {first, locate(part.end() - 1) + 1 - first};
}

Count View::size_before(const Run& part, Offset offset) const {
  Count low = part.start;
  for (Count high = part.end(); low < high;) {
    const Count middle = low + (high - low) / 2;
    if (locate(middle) < offset) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low - part.start;
}

}  // namespace railmpi::mpi::file
