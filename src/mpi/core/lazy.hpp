#pragma once

#include <memory>

namespace railmpi::mpi {

// Holds a T that is made at its first use. Only the code that uses it needs T's definition, so the
// Instance can own state that stays private to one source file.
template <typename T>
class Lazy {
 public:
  explicit operator bool() const { return value_ != nullptr; }
  T& operator*() {
    if (!value_) value_ = {new T(), [](T* value) { delete value; }};
    return *value_;
  }
  T* operator->() { return &**this; }
  void reset() { value_.reset(); }

 private:
  std::unique_ptr<T, void (*)(T*)> value_{nullptr, nullptr};
};

}  // namespace railmpi::mpi
