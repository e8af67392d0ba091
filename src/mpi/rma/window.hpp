// Windows, and the calls on them that move no data.
#pragma once

#include <tuple>

#include "base/handles.hpp"
#include "mpi/rma/epochs.hpp"

namespace railmpi::mpi {

using window::Assertions;
using window::LockKind;

class Window final : public ErrorOwner {
 public:
  static constexpr Species kSpecies{HandleKind::kWin, ErrorClass::kWin, "window"};

  enum class Flavor : std::uint8_t { kCreate, kAllocate, kDynamic, kShared };

  // What the ranks settle together before there is a window.
  struct Parts {
    // A communicator of the window's own.
    Ref<Comm> comm;
    Flavor flavor;
    std::vector<window::Member> members;
    // Allocated memory: the parts and locks of this rank and of those that share it.
    Mapping mapping{};
    // This rank's locks, if there is no mapping.
    std::unique_ptr<window::Locks> locks{};
  };

  explicit Window(Parts);
  // Once no rank uses it.
  void close();

  [[gnu::always_inline]] void check_rank(int rank) const {
    if (static_cast<std::size_t>(rank) >= epochs.members().size()) [[unlikely]] {
      refuse_rank(rank);
    }
  }
  const window::Member& own() const { return members[comm->rank()]; }

  const Ref<Comm> comm;
  const Flavor flavor;
  std::vector<window::Member> members;
  window::Origin origin;
  window::Target target;
  window::Epochs epochs;

  std::string name;
  std::vector<Info::Entry> hints;
  // For MPI_WIN_DISP_UNIT, which is the address of an int.
  int narrow_unit;

 private:
  [[noreturn, gnu::cold]] void refuse_rank(int rank) const;

  Mapping mapping_;
  std::unique_ptr<window::Locks> private_locks_;
};

// creation.cpp. The address is that of this rank's part.
Ref<Window> win_create(void* base, Displacement size, Displacement unit, const Info*, Comm&);
Ref<Window> win_create_dynamic(const Info*, Comm&);
std::pair<void*, Ref<Window>> win_allocate(Displacement size, Displacement unit, const Info*,
                                           Comm&);
std::pair<void*, Ref<Window>> win_allocate_shared(Displacement size, Displacement unit, const Info*,
                                                  Comm&);

void win_free(Window&);
void win_attach(Window&, void* base, Displacement size);
void win_detach(Window&, const void* base);
// The size, the unit and the address.
std::tuple<Displacement, Displacement, void*> win_shared_query(const Window&, int rank);
Ref<Group> win_get_group(const Window&);
void win_set_name(Window&, std::string_view name);
// Null is MPI_WIN_NULL.
std::string_view win_get_name(const Window*);
void win_set_info(Window&, const Info* hints);
Ref<Info> win_get_info(const Window&);

inline void win_fence(Assertions assertions, Window& window) { window.epochs.fence(assertions); }
inline void win_post(const Group& group, Assertions assertions, Window& window) {
  window.epochs.post(group, assertions);
}
inline void win_start(const Group& group, Assertions assertions, Window& window) {
  window.epochs.start(group, assertions);
}
inline void win_complete(Window& window) { window.epochs.complete(); }
inline void win_wait(Window& window) { window.epochs.wait(); }
inline bool win_test(Window& window) { return window.epochs.test(); }

void win_lock(LockKind, int rank, Assertions, Window&);
void win_unlock(int rank, Window&);
inline void win_lock_all(Assertions assertions, Window& window) {
  window.epochs.lock_all(assertions);
}
inline void win_unlock_all(Window& window) { window.epochs.unlock_all(); }
inline void win_sync(Window& window) { window.epochs.sync(); }

using Completeness = window::Origin::Completeness;

void flush_by_messages(int rank, Window&, Completeness);

template <Completeness Where>
[[gnu::always_inline]] inline void win_flush(int rank, Window& window) {
  if (!window.epochs.try_flush(rank, Where)) [[unlikely]] {
    flush_by_messages(rank, window, Where);
  }
}

template <Completeness Where>
void win_flush_all(Window& window) {
  window.epochs.flush_all(Where);
}

}  // namespace railmpi::mpi
