#include <algorithm>
#include <cstring>

#include "collective/node/moves.hpp"

namespace railmpi::collective {
namespace {

// The partial results of a fold stay in the first-level cache.
constexpr std::size_t kFoldBlock = 4 * kKiB;
// How far posts may run ahead of their readers.
constexpr std::size_t kLeastReach = 64 * kKiB;
constexpr std::size_t kRoundsInReach = 8;

}  // namespace

template bool Pass::advance(Board&);

void Pass::start(Board& board) {
  const std::size_t reach = (kRoundsInReach + most_lag_) * round_size_;
  board.begin_pass(phases_, std::min(std::max(reach, kLeastReach), board.capacity()));
  pass_ = board.pass();
  round_ = next_ = found_ = 0;
  unfinished_ = moves_.size();
  runs_.clear();
  mismatch_.reset();
}

void Pass::copy(Move& move, std::uint64_t number) {
  const Range part = move.pace[number];
  const bool is_last = part.end == move.pace.total;
  if (move.from.contiguous()) {
    move.to.unpack(part.start, {move.from.base + part.start, part.size()});
  } else if (is_last) {
    datatype::copy(move.from, move.to, move.pace.total);
  }
  if (!is_last) return;
  if (move.from.size > move.to.size && !mismatch_)
    mismatch_ = {move.member, move.from.size, move.to.size};
  finish(move);
}

Range Pass::slice_of(Range piece, Slice slice) const {
  const std::size_t grains = (piece.size() + grain_ - 1) / grain_;
  const auto start_of = [&](std::size_t index) {
    return std::min(piece.start + grains * index / slice.of * grain_, piece.end);
  };
  return {start_of(slice.index), start_of(slice.index + 1)};
}

int Pass::holder_of(const Tree::Node& node, Range piece, std::size_t offset) const {
  const std::size_t grains = (piece.size() + grain_ - 1) / grain_;
  const bool spares = spares_one_of(node);
  const std::size_t holders = node.count - (spares ? 1 : 0);
  const int holder =
      node.first + static_cast<int>((((offset - piece.start) / grain_ + 1) * holders - 1) / grains);
  return spares && holder >= spared_ ? holder + 1 : holder;
}

// Of `operands_`, with a stack of partial results.
void Pass::fold(const Tree::Node& node, std::size_t size, std::byte* out) {
  constexpr std::size_t kDeepest = 20;
  const std::span<const Tree::Node> children = tree_->children(node);
  const std::size_t depth = std::min(children.size(), kDeepest);
  if (spare_.size() < depth * kFoldBlock) spare_.resize(depth * kFoldBlock);
  // A function of the program's may write to both its operands, so it is given copies.
  const bool copies = !reduction_->predefined();
  const std::size_t block = size <= kFoldBlock ? size : kFoldBlock - kFoldBlock % reduction_->unit();
  std::array<const std::byte*, kDeepest> stack;
  std::array<std::byte*, kDeepest> rooms;
  for (std::size_t level = 0; level < depth; ++level) rooms[level] = &spare_[level * kFoldBlock];

  for (std::size_t offset = 0; offset < size; offset += block) {
    const std::size_t length = std::min(block, size - offset);
    std::size_t held = 0;
    for (std::size_t child = 0; child < children.size(); ++child) {
      if (copies) std::memcpy(rooms[held], operands_[child] + offset, length);
      stack[held] = copies ? rooms[held] : operands_[child] + offset;
      ++held;
      for (int merge = children[child].merges; merge != 0; --merge) {
        --held;
        const bool is_last = held == 1 && child + 1 == children.size();
        std::byte* result = is_last && !copies ? out + offset : rooms[held];
        reduction_->combine(stack[held - 1], stack[held], result, length);
        stack[held - 1] = result;
        std::swap(rooms[held - 1], rooms[held]);
      }
    }
    if (copies) std::memcpy(out + offset, rooms[0], length);
  }
}

}  // namespace railmpi::collective
