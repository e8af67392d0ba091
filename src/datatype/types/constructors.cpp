#include "datatype/types/constructors.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "datatype/types/pairs.hpp"
#include "datatype/types/recipe.hpp"
#include "datatype/types/shape_builder.hpp"

namespace railmpi::datatype {
namespace {

void check_count(Count count) {
  if (count < 0) fail(ErrorClass::kCount, "the count {} is negative", count);
}

void check_block_length(Count length) {
  if (length < 0) fail(ErrorClass::kCount, "the block length {} is negative", length);
}

Shape predefined_shape(const Description& description) {
  const auto first = static_cast<Count>(size_of(description.value));
  const auto second = static_cast<Count>(size_of(description.second));
  if (description.category == Category::kMarker) {
    Shape marker = ShapeBuilder().finish();
    marker.lower_marked = description.id == Predefined::kLb;
    marker.upper_marked = description.id == Predefined::kUb;
    return marker;
  }
  const Pair* parts = as_pair(description.id);
  if (parts == nullptr) return basic_shape(description.id, first + second, first);

  ShapeBuilder pair;
  pair.add(0, 1, basic_shape(parts->value, first, first));
  pair.add(std::max(first, second), 1, basic_shape(parts->index, second, second));
  return padded(pair.finish());
}

Shape strided(Count count, Count block_length, Displacement stride, const Type& old) {
  check_count(count);
  check_block_length(block_length);
  ShapeBuilder builder;
  builder.add_rows(0, count, stride, block_length, old.shape());
  return builder.finish();
}

// `unit` is that of the displacements.
Shape indexed(Numbers block_lengths, Numbers displacements, Displacement unit, const Type& old) {
  return ShapeBuilder::of_blocks({displacements, unit, block_lengths}, old.shape());
}

Shape indexed_block(Count block_length, Numbers displacements, Displacement unit, const Type& old) {
  check_block_length(block_length);
  if (block_length == 1) return ShapeBuilder::of_blocks({displacements, unit}, old.shape());
  return ShapeBuilder::of_blocks({displacements, unit},
                                 repeated(block_length, old.extent(), old.shape()));
}

// A pointer that counts no references, and so is copied without a locked instruction.
template <typename T>
std::shared_ptr<const T> uncounted(const T* lasting) {
  return {std::shared_ptr<void>(), lasting};
}

// Nearly every type is made from these, so they last as long as the process.
struct PredefinedTypes {
  PredefinedTypes() {
    for (std::size_t index = 0; index < kPredefinedCount; ++index) {
      Shape shape = predefined_shape(describe(static_cast<Predefined>(index)));
      shape.basic = static_cast<Predefined>(index);
      signatures[index] = std::exchange(shape.signature, uncounted(shape.signature.get()));
      types[index] = std::make_unique<const Type>(std::move(shape), Combiner::kNamed);
    }
  }

  std::array<Signature::Ptr, kPredefinedCount> signatures;
  std::array<std::unique_ptr<const Type>, kPredefinedCount> types;
};

}  // namespace

// The usual constructors are flattened, which takes a third off their instructions.

TypePtr make_predefined(Predefined id) {
  static const auto* const all = new PredefinedTypes;
  return uncounted(all->types.at(static_cast<std::size_t>(id)).get());
}

TypePtr make_dup(const TypePtr& old) {
  return Recipe(Combiner::kDup, Form::kInt, Shape(old->shape())).from(old);
}

TypePtr make_alias(const TypePtr& old, Combiner combiner, Numbers integers) {
  return Recipe(combiner, Form::kInt, Shape(old->shape()))
      .integers(integers)
      .from(std::span<const TypePtr>());
}

[[gnu::flatten]] TypePtr make_resized(const TypePtr& old, Displacement lower_bound,
                                      Displacement extent, Form form) {
  return Recipe(Combiner::kResized, form, resized(old->shape(), lower_bound, extent))
      .addresses(lower_bound, extent)
      .from(old);
}

[[gnu::flatten]] TypePtr make_contiguous(Count count, const TypePtr& old, Form form) {
  check_count(count);
  return Recipe(Combiner::kContiguous, form, repeated(count, old->extent(), old->shape()))
      .counts(count)
      .from(old);
}

[[gnu::flatten]] TypePtr make_vector(Count count, Count block_length, Count stride,
                                     const TypePtr& old, Form form) {
  const Displacement byte_stride = count > 1 ? checked_product(stride, old->extent()) : 0;
  return Recipe(Combiner::kVector, form, strided(count, block_length, byte_stride, *old))
      .counts(count, block_length, stride)
      .from(old);
}

[[gnu::flatten]] TypePtr make_hvector(Count count, Count block_length, Displacement stride,
                                      const TypePtr& old, Form form) {
  return Recipe(Combiner::kHvector, form, strided(count, block_length, stride, *old))
      .counts(count, block_length)
      .addresses(stride)
      .from(old);
}

TypePtr make_indexed(Numbers block_lengths, Numbers displacements, const TypePtr& old, Form form) {
  return Recipe(Combiner::kIndexed, form,
                indexed(block_lengths, displacements, old->extent(), *old))
      .counts(count_of(displacements), block_lengths, displacements)
      .from(old);
}

TypePtr make_hindexed(Numbers block_lengths, Numbers displacements, const TypePtr& old, Form form) {
  return Recipe(Combiner::kHindexed, form, indexed(block_lengths, displacements, 1, *old))
      .counts(count_of(displacements), block_lengths)
      .addresses(displacements)
      .from(old);
}

TypePtr make_indexed_block(Count block_length, Numbers displacements, const TypePtr& old,
                           Form form) {
  return Recipe(Combiner::kIndexedBlock, form,
                indexed_block(block_length, displacements, old->extent(), *old))
      .counts(count_of(displacements), block_length, displacements)
      .from(old);
}

TypePtr make_hindexed_block(Count block_length, Numbers displacements, const TypePtr& old,
                            Form form) {
  return Recipe(Combiner::kHindexedBlock, form, indexed_block(block_length, displacements, 1, *old))
      .counts(count_of(displacements), block_length)
      .addresses(displacements)
      .from(old);
}

[[gnu::flatten]] TypePtr make_struct(Numbers block_lengths, Numbers displacements,
                                     std::span<const TypePtr> types, Form form) {
  ShapeBuilder builder;
  builder.reserve(types.size());
  for (std::size_t block = 0; block < types.size(); ++block) {
    const Count length = block_lengths[block];
    if (length < 0) refuse_length(length, block);
    builder.add(displacements[block], length, types[block]->shape());
  }
  return Recipe(Combiner::kStruct, form, padded(builder.finish()))
      .counts(count_of(displacements), block_lengths)
      .addresses(displacements)
      .from(types);
}

}  // namespace railmpi::datatype
