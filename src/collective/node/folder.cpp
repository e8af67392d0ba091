#include "collective/node/folder.hpp"

#include <array>
#include <cstring>

namespace railmpi::collective {
namespace {

// The partial results of a fold stay in the first-level cache.
constexpr std::size_t kFoldBlock = 4 * kKiB;

}  // namespace

// With a stack of partial results.
void Folder::fold_many(const datatype::Reduction& reduction, std::span<const Tree::Node> children,
                       MutableBytes room) {
  const std::size_t size = room.size();
  std::byte* const out = room.data();
  constexpr std::size_t kDeepest = 20;
  const std::size_t depth = std::min(children.size(), kDeepest);
  if (spare_.size() < depth * kFoldBlock) spare_.resize(depth * kFoldBlock);
  // A function of the program's may write to both its operands, so it is given copies.
  const bool copies = !reduction.predefined();
  const std::size_t block = size <= kFoldBlock ? size : kFoldBlock - kFoldBlock % reduction.unit();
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
        reduction.combine(stack[held - 1], stack[held], result, length);
        stack[held - 1] = result;
        std::swap(rooms[held - 1], rooms[held]);
      }
    }
    if (copies) std::memcpy(out + offset, rooms[0], length);
  }
}

}  // namespace railmpi::collective
