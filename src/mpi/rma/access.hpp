// The one-sided calls that move data.
#pragma once

#include "mpi/p2p/request.hpp"
#include "mpi/rma/window.hpp"

namespace railmpi::mpi {

// Where in a window a call acts, as the program says it.
struct Place {
  int rank;
  Displacement displacement;
  Count count;
  Datatype* datatype;
};

// What an accumulate does. MPI_NO_OP has no operand.
struct Update {
  datatype::Operation operation;
  Data operand{};
};

namespace window {

// The address of a place if `data` can be copied to or from it with no more ado, and else null.
[[gnu::always_inline]] inline std::byte* plain_address(const Data& data, const Place& place,
                                                       Window& window) {
  if (static_cast<std::size_t>(place.rank) >= window.members.size()) return nullptr;
  const Member& member = window.members[place.rank];
  const auto size = static_cast<Displacement>(data.buffer.size);
  Displacement offset = 0;
  const bool plain = member.direct() && data.buffer.contiguous() && size != 0 &&
                     __int128_t{place.count} * place.datatype->plain_size() == size &&
                     !__builtin_mul_overflow(place.displacement, member.unit, &offset) &&
                     offset >= 0 && offset <= member.size - size;
  if (!plain) return nullptr;
  window.epochs.admit(place.rank);
  return member.base + offset;
}

void put_anyhow(const Data&, const Place&, Window&);
void get_anyhow(const Data&, const Place&, Window&);

}  // namespace window

[[gnu::always_inline]] inline void put(const Data& data, const Place& place, Window& window) {
  std::byte* address = window::plain_address(data, place, window);
  if (address == nullptr) return window::put_anyhow(data, place, window);
  copy_bytes(address, data.buffer.base, data.buffer.size);
  window.epochs.note_store();
}

[[gnu::always_inline]] inline void get(const Data& data, const Place& place, Window& window) {
  const std::byte* address = window::plain_address(data, place, window);
  if (address == nullptr) return window::get_anyhow(data, place, window);
  copy_bytes(data.buffer.base, address, data.buffer.size);
}

void accumulate(const Update&, const Place&, Window&);
void get_accumulate(const Update&, const Data& result, const Place&, Window&);
void compare_and_swap(const Data& desired, const Data& expected, const Data& result, const Place&,
                      Window&);

Request& rput(const Data&, const Place&, Window&);
Request& rget(const Data&, const Place&, Window&);
Request& raccumulate(const Update&, const Place&, Window&);
Request& rget_accumulate(const Update&, const Data& result, const Place&, Window&);

}  // namespace railmpi::mpi
