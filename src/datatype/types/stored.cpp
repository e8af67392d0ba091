#include "datatype/types/stored.hpp"

#include <unordered_map>

#include "datatype/types/pairs.hpp"
#include "datatype/types/shape_builder.hpp"

namespace railmpi::datatype {
namespace {

// Reads a constructor's arguments back, in the order in which Recipe recorded them.
class Arguments {
 public:
  explicit Arguments(const Contents& contents)
      : integers_(contents.integers),
        addresses_(contents.addresses),
        large_counts_(contents.large_counts),
        large_(!contents.large_counts.empty()) {}

  Numbers integers(Count size) { return take(integers_, size); }
  Numbers counts(Count size) { return large_ ? take(large_counts_, size) : integers(size); }
  Numbers addresses(Count size) { return take(large_ ? large_counts_ : addresses_, size); }

  int integer() { return static_cast<int>(integers(1)[0]); }
  Count count() { return counts(1)[0]; }
  Displacement address() { return addresses(1)[0]; }

 private:
  template <typename T>
  static Numbers take(std::span<const T>& array, Count size) {
    const Numbers taken(array.data(), size);
    array = array.subspan(size);
    return taken;
  }

  std::span<const int> integers_;
  std::span<const Count> addresses_;
  std::span<const Count> large_counts_;
  bool large_;
};

// For the constructors that take a number of blocks first.
TypePtr remake_blocks(Combiner combiner, Arguments& given, std::span<const TypePtr> old) {
  using enum Combiner;
  const Count blocks = given.count();
  if (combiner == kContiguous) return make_contiguous(blocks, old[0]);
  if (combiner == kIndexed || combiner == kHindexed || combiner == kStruct) {
    const Numbers lengths = given.counts(blocks);
    if (combiner == kIndexed) return make_indexed(lengths, given.counts(blocks), old[0]);
    if (combiner == kHindexed) return make_hindexed(lengths, given.addresses(blocks), old[0]);
    return make_struct(lengths, given.addresses(blocks), old);
  }
  const Count length = given.count();
  switch (combiner) {
    case kVector: return make_vector(blocks, length, given.count(), old[0]);
    case kHvector: return make_hvector(blocks, length, given.address(), old[0]);
    case kIndexedBlock: return make_indexed_block(length, given.counts(blocks), old[0]);
    default: return make_hindexed_block(length, given.addresses(blocks), old[0]);
  }
}

class Remaker {
 public:
  Remaker(const StoredSize& size_of, const ArrayConstants& constants)
      : size_of_(size_of), constants_(constants) {}

  // A type may be shared at every level of nesting, so each is made once, after those below it.
  TypePtr stored(const TypePtr& top) {
    for (std::vector<const TypePtr*> due{&top}; !due.empty();) {
      const TypePtr& type = *due.back();
      const std::size_t before = due.size();
      for (const TypePtr& old : type->contents().types) {
        if (!made_.contains(old.get())) due.push_back(&old);
      }
      if (due.size() != before) continue;
      if (!made_.contains(type.get())) made_.emplace(type.get(), remake(type));
      due.pop_back();
    }
    return made_.at(top.get());
  }

 private:
  TypePtr remake(const TypePtr& type) {
    const Contents& contents = type->contents();
    if (contents.types.empty()) return type->size() == 0 ? type : leaf(*type->shape().basic);

    std::vector<TypePtr> old;
    for (const TypePtr& each : contents.types) old.push_back(made_.at(each.get()));
    Arguments given(contents);
    // Braces evaluate from left to right.
    switch (contents.combiner) {
      case Combiner::kDup: return old[0];
      case Combiner::kResized: {
        const Displacement lower_bound = given.address();
        return make_resized(old[0], lower_bound, given.address());
      }
      case Combiner::kSubarray: {
        const int n = given.integer();
        return make_subarray({given.counts(n), given.counts(n), given.counts(n), given.integer()},
                             old[0], constants_);
      }
      case Combiner::kDarray: {
        const Numbers head = given.integers(3);
        const Count n = head[2];
        return make_darray(
            {static_cast<int>(head[0]), static_cast<int>(head[1]), given.counts(n),
             given.integers(n), given.integers(n), given.integers(n), given.integer()},
            old[0], constants_);
      }
      default: return remake_blocks(contents.combiner, given, old);
    }
  }

  TypePtr leaf(Predefined id) const {
    const auto basic = [&](Predefined part) { return basic_shape(part, size_of_(part), 1); };
    ShapeBuilder builder;
    if (const Pair* pair = as_pair(id)) {
      const Shape value = basic(pair->value);
      builder.add(0, 1, value);
      builder.add(value.size, 1, basic(pair->index));
    } else {
      builder.add(0, 1, basic(id));
    }
    return std::make_shared<const Type>(builder.finish(), Combiner::kNamed);
  }

  const StoredSize& size_of_;
  const ArrayConstants& constants_;
  std::unordered_map<const Type*, TypePtr> made_;
};

}  // namespace

TypePtr stored_form(const TypePtr& type, const StoredSize& size_of,
                    const ArrayConstants& constants) {
  return Remaker(size_of, constants).stored(type);
}

}  // namespace railmpi::datatype
