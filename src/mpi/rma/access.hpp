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

// Calls `copy` with the address of the place, if `data` can be copied to or from it with no more
// ado.
template <typename Copy>
[[gnu::always_inline]] inline bool try_copy(const Data& data, const Place& place, Window& window,
                                            Copy copy) {
  const std::span<const Member> members = window.epochs.members();
  const std::size_t size = data.buffer.size;
  if (static_cast<unsigned>(place.rank) >= members.size()) [[unlikely]] {
    return false;
  }
  const Member& member = members[static_cast<unsigned>(place.rank)];
  const auto count = static_cast<std::uint64_t>(place.count);
  const auto displacement = static_cast<std::uint64_t>(place.displacement);
  const auto unit = static_cast<std::uint64_t>(member.unit);
  // Then no product below overflows. A negative number counts as a huge one.
  const bool are_small = (count >> 31 | displacement >> 47 | unit >> 16) == 0;
  if (!member.direct() || !data.buffer.contiguous() || !are_small || size == 0 ||
      count * place.datatype->plain_size() != size ||
      displacement * unit + size > static_cast<std::uint64_t>(member.size)) [[unlikely]] {
    return false;
  }
  window.epochs.admit(member, place.rank);
  copy(member.base + displacement * unit);
  return true;
}

// The callers pass copies, so that the short path may keep their arguments in registers.
void put_anyhow(const Data&, const Place&, Window&);
void get_anyhow(const Data&, const Place&, Window&);

}  // namespace window

[[gnu::always_inline]] inline void put(const Data& data, const Place& place, Window& window) {
  const auto store = [&](std::byte * address) __attribute__((always_inline)) {
    copy_bytes(address, data.buffer.base, data.buffer.size);
    window.epochs.note_store();
  };
  if (!window::try_copy(data, place, window, store))
    window::put_anyhow(Data(data), Place(place), window);
}

[[gnu::always_inline]] inline void get(const Data& data, const Place& place, Window& window) {
  const auto load = [&](const std::byte* address) __attribute__((always_inline)) {
    copy_bytes(data.buffer.base, address, data.buffer.size);
  };
  if (!window::try_copy(data, place, window, load))
    window::get_anyhow(Data(data), Place(place), window);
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
