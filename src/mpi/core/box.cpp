#include "mpi/core/box.hpp"

#include <pthread.h>

#include <climits>
#include <cstring>

#include "base/error.hpp"
#include "mpi/core/instance.hpp"

namespace railmpi::mpi {

// A thread_local would be destroyed before the exit handlers, which may still call MPI.
struct BoxKey : NonCopyable {
  BoxKey() {
    if (pthread_key_create(&key, [](void* hand) { delete static_cast<Box*>(hand); }) != 0) {
      fail(ErrorClass::kNoMem, "the process has used all {} thread keys", PTHREAD_KEYS_MAX);
    }
  }
  ~BoxKey() { pthread_key_delete(key); }

  pthread_key_t key = 0;
};

namespace {

Box* own_hand() { return static_cast<Box*>(pthread_getspecific(instance->box_key->key)); }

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
    pthread_setspecific(instance->box_key->key, new Box(box));
  }
}

Box box_in_hand_at(const void* address) {
  const Box* hand = own_hand();
  return hand != nullptr && hand->get() == address ? *hand : Box();
}

}  // namespace railmpi::mpi
