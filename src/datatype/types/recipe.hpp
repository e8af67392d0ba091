#pragma once

#include "datatype/types/constructors.hpp"

namespace railmpi::datatype {

// Records a constructor's arguments, each in the array of Contents that its kind and the form of
// the call decide, and then makes the type.
class Recipe {
 public:
  Recipe(Combiner combiner, Form form) : contents_{combiner}, large_(form == Form::kLarge) {}

  // Each argument is a number or Numbers.
  template <typename... Values>
  Recipe& integers(const Values&... values) {
    append_all(contents_.integers, values...);
    return *this;
  }
  template <typename... Values>
  Recipe& counts(const Values&... values) {
    append_all(large_ ? contents_.large_counts : contents_.integers, values...);
    return *this;
  }
  template <typename... Values>
  Recipe& addresses(const Values&... values) {
    append_all(large_ ? contents_.large_counts : contents_.addresses, values...);
    return *this;
  }

  TypePtr make(Shape, std::span<const TypePtr> old);
  TypePtr make(Shape shape, const TypePtr& old) {
    return make(std::move(shape), std::span(&old, 1));
  }

 private:
  template <typename... Values>
  static void append_all(std::vector<Count>& array, const Values&... values) {
    array.reserve((array.size() + ... + length_of(values)));
    (append(array, values), ...);
  }
  static std::size_t length_of(Count /*value*/) { return 1; }
  static std::size_t length_of(Numbers values) { return values.size(); }
  static void append(std::vector<Count>& array, Count value);
  static void append(std::vector<Count>& array, Numbers values);

  Contents contents_;
  bool large_;
};

inline Count count_of(Numbers numbers) { return static_cast<Count>(numbers.size()); }

}  // namespace railmpi::datatype
