// Memory that another language's binding needs behind a pointer of C's: an attribute's value from
// Fortran, or the callbacks of a key. It lives while any attribute or key has its address.
//
// A binding knows only the C interface, so it deals in plain addresses. Each thread has one box in
// hand, the last that it made or was shown, and that keeps the box alive on its way in or out.
#pragma once

#include <cstddef>
#include <memory>

namespace railmpi::mpi {

using Box = std::shared_ptr<std::byte[]>;

// Returns the address of a new box, which holds a copy of the contents.
void* make_box(const void* contents, std::size_t size);
// Does nothing with an empty one.
void put_in_hand(const Box&);
// Empty unless the box in hand has this address.
Box box_in_hand_at(const void* address);
inline bool is_box_in_hand(const void* address) { return box_in_hand_at(address) != nullptr; }

}  // namespace railmpi::mpi
