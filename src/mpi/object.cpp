#include "mpi/object.hpp"

namespace railmpi::mpi {

Handle Registry::take(HandleKind kind) {
  if (!spare_.empty()) {
    const Handle handle = spare_.back();
    spare_.pop_back();
    return handle;
  }
  if (slots_.size() == kMaxHandles) {
    fail(ErrorClass::kNoMem, "all {} handles of this kind are in use", kMaxHandles);
  }
  slots_.push_back(nullptr);
  // Destructors give handles back, and must not need memory to do so.
  spare_.reserve(slots_.capacity());
  return first_handle(kind, slots_.size() - 1);
}

Object::~Object() {
  if (handle_ == 0) return;
  registry_.slots_[index_of(handle_)] = nullptr;
  registry_.spare_.push_back(next_generation(handle_));
}

void Object::predefine(Handle handle) {
  if (index_of(handle) >= registry_.slots_.size()) registry_.slots_.resize(index_of(handle) + 1);
  registry_.slots_[index_of(handle)] = this;
  handle_ = handle;
  predefined_ = true;
  retain();
}

Handle Object::hand_out() {
  if (predefined_) return handle_;
  if (handle_ == 0) handle_ = registry_.take(kind_);
  registry_.slots_[index_of(handle_)] = this;
  ++handed_out_;
  retain();
  return handle_;
}

void Object::take_back() {
  if (predefined_) return;
  if (--handed_out_ == 0) registry_.slots_[index_of(handle_)] = nullptr;
  release();
}

void Object::destroy() { delete this; }

}  // namespace railmpi::mpi
