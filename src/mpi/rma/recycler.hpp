#pragma once

#include <list>

#include "base/bytes.hpp"

namespace railmpi::mpi::window {

// Keeps some list elements for reuse, with the room that their `bytes` have, so that a steady
// stream of small operations allocates nothing.
template <typename T>
class Recycler {
 public:
  T& append_to(std::list<T>& list) {
    if (spare_.empty()) return list.emplace_back();
    list.splice(list.end(), spare_, spare_.begin());
    return list.back();
  }

  void take_from(std::list<T>& list, typename std::list<T>::iterator element) {
    if (spare_.size() < kMostSpare && element->bytes.capacity() <= kMostRoom) {
      spare_.splice(spare_.begin(), list, element);
    } else {
      list.erase(element);
    }
  }

 private:
  static constexpr std::size_t kMostSpare = 16;
  static constexpr std::size_t kMostRoom = 32 * kKiB;

  std::list<T> spare_;
};

}  // namespace railmpi::mpi::window
