// Owners of file descriptors, memory mappings and C library objects.
#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "base/bytes.hpp"

namespace railmpi {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(other.release()) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Fd();

  // Takes a system call's result, and throws "cannot `action`: reason" if it failed.
  static Fd checked(int number, std::string_view action);

  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

class Mapping {
 public:
  Mapping() = default;
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  // Zeroed pages, which cost nothing until they are touched.
  static Mapping anonymous(std::size_t size);
  static Mapping shared(const Fd& file, std::size_t size);

  MutableBytes bytes() const { return bytes_; }
  std::byte* data() const { return bytes_.data(); }

 private:
  Mapping(std::size_t size, int flags, int file);

  MutableBytes bytes_;
};

template <auto Destroy>
struct DestroyWith {
  template <typename T>
  void operator()(T* object) const {
    Destroy(object);
  }
};

// Owns an object of a C library: Owned<ibv_cq, ibv_destroy_cq>.
template <typename T, auto Destroy>
using Owned = std::unique_ptr<T, DestroyWith<Destroy>>;

}  // namespace railmpi
