#pragma once

#include <memory>

namespace railmpi::datatype {

void release_last_in_turn(std::shared_ptr<const void> link);

// Drops a reference from within a destructor, without nesting one destructor in another: a chain of
// types may be longer than the stack is deep.
template <typename T>
void release_in_turn(std::shared_ptr<T>& link) {
  if (link.use_count() == 1) return release_last_in_turn(std::move(link));
  link.reset();
}

}  // namespace railmpi::datatype
