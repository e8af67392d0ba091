#pragma once

#include "datatype/types/constructors.hpp"

namespace railmpi::datatype {

// Makes a type, and records its constructor's arguments, each in the array of Contents that its
// kind and the form of the call decide.
class Recipe {
 public:
  Recipe(Combiner combiner, Form form, Shape&& shape)
      : type_(std::allocate_shared<Type>(SpareAllocator<Type>(), std::move(shape), combiner)),
        large_(form == Form::kLarge) {}

  // Each argument is a number or Numbers.
  template <typename... Values>
  Recipe& integers(const Values&... values) {
    return append_all(type_->contents_.integers, values...);
  }
  template <typename... Values>
  Recipe& counts(const Values&... values) {
    return large_ ? append_all(type_->contents_.large_counts, values...) : integers(values...);
  }
  template <typename... Values>
  Recipe& addresses(const Values&... values) {
    Contents& contents = type_->contents_;
    return append_all(large_ ? contents.large_counts : contents.addresses, values...);
  }

  TypePtr from(std::span<const TypePtr> old) {
    type_->contents_.types.reserve(old.size());
    for (const TypePtr& each : old) type_->contents_.types.push_back(each);
    return std::move(type_);
  }
  TypePtr from(const TypePtr& old) { return from(std::span(&old, 1)); }

 private:
  template <typename Array, typename... Values>
  Recipe& append_all(Array& array, const Values&... values) {
    auto* next = array.extend((length_of(values) + ...));
    ((next = copy(values, next)), ...);
    return *this;
  }
  static std::size_t length_of(Count /*value*/) { return 1; }
  static std::size_t length_of(Numbers values) { return values.size(); }
  template <typename T>
  static T* copy(Count value, T* to) {
    *to = static_cast<T>(value);
    return to + 1;
  }
  template <typename T>
  static T* copy(Numbers values, T* to) {
    return values.copy_to(to);
  }

  std::shared_ptr<Type> type_;
  bool large_;
};

inline Count count_of(Numbers numbers) { return static_cast<Count>(numbers.size()); }

}  // namespace railmpi::datatype
