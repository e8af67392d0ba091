#pragma once

#include <cfenv>
#include <cstring>

#include "base/non_copyable.hpp"

namespace railmpi {

// What decides the bits of a thread's arithmetic: the rounding mode, and flush-to-zero.
class FloatingPointMode {
 public:
  static FloatingPointMode of_this_thread() {
    FloatingPointMode mode;
    fegetmode(&mode.bits_);
    return mode;
  }

  class Scope;

 private:
  femode_t bits_{};
};

// The calling thread computes in a mode for as long as this lives.
class FloatingPointMode::Scope : NonCopyable {
 public:
  // A trap would kill a thread that blocks signals.
  Scope(const FloatingPointMode& mode, bool may_trap)
      : before_(of_this_thread()),
        differs_(!may_trap || std::memcmp(&before_.bits_, &mode.bits_, sizeof(femode_t)) != 0) {
    if (differs_) fesetmode(&mode.bits_);
    if (!may_trap) fedisableexcept(FE_ALL_EXCEPT);
  }
  ~Scope() {
    if (differs_) fesetmode(&before_.bits_);
  }

 private:
  FloatingPointMode before_;
  bool differs_;
};

}  // namespace railmpi
