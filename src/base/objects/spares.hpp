// Memory for objects that a program may make and free for each message, such as datatypes and
// groups. Reusing a block takes a third of the instructions of malloc() and free().
#pragma once

#include <cstddef>
#include <new>
#include <utility>

namespace railmpi {

// The last few blocks of one size that this thread has freed.
template <std::size_t kSize>
class Spares {
 public:
  static void* take() {
    List& list = list_;
    if (list.first == nullptr) [[unlikely]] {
      return ::operator new(kSize);
    }
    ++list.room;
    return std::exchange(list.first, list.first->next);
  }

  static void give(void* block) {
    List& list = list_;
    if (list.room == 0) [[unlikely]] {
      return give_without_room(block);
    }
    --list.room;
    list.first = new (block) Link{list.first};
  }

 private:
#ifdef __SANITIZE_ADDRESS__
  // Reuse would hide a use after free.
  static constexpr int kMost = 0;
#else
  static constexpr int kMost = 8;
#endif

  struct Link {
    Link* next;
  };
  struct List {
    Link* first = nullptr;
    // Zero until the thread has a Closer, and after that has run: an exit handler may still call.
    int room = 0;
    bool has_closer = false;
  };
  struct Closer {
    ~Closer() {
      while (list_.first != nullptr) ::operator delete(take());
      list_.room = 0;
    }
  };

  [[gnu::noinline]] static void give_without_room(void* block) {
    ::operator delete(block);
    if (std::exchange(list_.has_closer, true)) return;
    thread_local const Closer closer;
    list_.room = kMost;
  }

  static inline constinit thread_local List list_{nullptr, 0, false};
};

// A base for a final class whose objects come from spares.
template <typename T>
struct MadeInSpares {
  static void* operator new(std::size_t /*size*/) { return Spares<sizeof(T)>::take(); }
  static void operator delete(void* block) { Spares<sizeof(T)>::give(block); }
};

// For std::allocate_shared(), which asks for one object at a time.
template <typename T>
struct SpareAllocator {
  using value_type = T;

  SpareAllocator() = default;
  template <typename Other>
  SpareAllocator(SpareAllocator<Other> /*other*/) {}

  T* allocate(std::size_t /*one*/) { return static_cast<T*>(Spares<sizeof(T)>::take()); }
  void deallocate(T* block, std::size_t /*one*/) { Spares<sizeof(T)>::give(block); }
  bool operator==(const SpareAllocator&) const = default;
};

}  // namespace railmpi
