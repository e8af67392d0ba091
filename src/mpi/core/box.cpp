#include "mpi/core/box.hpp"

#include <pthread.h>

#include <climits>
#include <cstring>

#include "base/error.hpp"

namespace railmpi::mpi {
namespace {

// A thread_local would be destroyed before the exit handlers, which may still call MPI.
pthread_key_t hand_key() {
  static const pthread_key_t kKey = [] {
    pthread_key_t key = 0;
    if (pthread_key_create(&key, [](void* hand) { delete static_cast<Box*>(hand); }) != 0) {
      fail(ErrorClass::kNoMem, "the process has used all {} thread keys", PTHREAD_KEYS_MAX);
    }
    return key;
  }();
  return kKey;
}

Box* own_hand() { return static_cast<Box*>(pthread_getspecific(hand_key())); }

}  // namespace

void* make_box(const void* contents, std::size_t size) {
  const Box box(new std::byte[size]);
  put_in_hand(box);
  return std::memcpy(box.get(), contents, size);
}

void put_in_hand(const Box& box) {
  if (!box) return;
  if (Box* hand = own_hand()) {
    *hand = box;
  } else {
    pthread_setspecific(hand_key(), new Box(box));
  }
}

Box box_in_hand_at(const void* address) {
  const Box* hand = own_hand();
  return hand != nullptr && hand->get() == address ? *hand : Box();
}

}  // namespace railmpi::mpi
