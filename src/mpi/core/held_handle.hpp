#pragma once

#include <utility>

#include "mpi/core/object.hpp"

namespace railmpi::mpi {

// Keeps an object and its handle valid for a callback, even if the program frees it.
class HeldHandle {
 public:
  HeldHandle() = default;
  explicit HeldHandle(Object& object) : object_(&object) { object.hand_out(); }
  HeldHandle(HeldHandle&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  HeldHandle& operator=(HeldHandle other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~HeldHandle() {
    if (object_ != nullptr) object_->take_back();
  }

  Handle handle() const { return object_->handle(); }

 private:
  Object* object_ = nullptr;
};

}  // namespace railmpi::mpi
