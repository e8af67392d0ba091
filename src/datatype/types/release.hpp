#pragma once

#include <memory>

namespace railmpi::datatype {

// Drops a reference from within a destructor, without nesting one destructor in another: a chain of
// types may be longer than the stack is deep.
void release_in_turn(std::shared_ptr<const void> link);

}  // namespace railmpi::datatype
