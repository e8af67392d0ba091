#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>

#include "base/non_copyable.hpp"

namespace railmpi {

// A vector that allocates only for more than kInline elements. A datatype has many short arrays,
// and to allocate each would be most of the work of making it.
template <typename T, std::size_t kInline>
class SmallVector : NonCopyable {
 public:
  SmallVector() {}  // NOLINT(modernize-use-equals-default): the union stays uninitialised
  ~SmallVector() { clear_out(); }

  T* begin() { return begin_; }
  T* end() { return end_; }
  const T* begin() const { return begin_; }
  const T* end() const { return end_; }
  std::size_t size() const { return end_ - begin_; }
  std::size_t capacity() const { return limit_ - begin_; }
  bool empty() const { return begin_ == end_; }
  T& operator[](std::size_t index) { return begin_[index]; }
  const T& operator[](std::size_t index) const { return begin_[index]; }
  T& back() { return end_[-1]; }

  void reserve(std::size_t room) {
    if (room > capacity()) [[unlikely]] {
      move_to(room);
    }
  }
  void shrink_to_fit() {
    if (begin_ != inline_) move_to(size());
  }
  // The value is not one of its own.
  template <typename Value = T>
  T& push_back(Value&& value) {
    if (end_ == limit_) [[unlikely]] {
      move_to(2 * size());
    }
    return *std::construct_at(end_++, std::forward<Value>(value));
  }
  void pop_back() { std::destroy_at(--end_); }
  // Adds numbers that the caller must set, and returns the first.
  T* extend(std::size_t more) requires std::is_arithmetic_v<T> {
    reserve(size() + more);
    return std::exchange(end_, end_ + more);
  }

 private:
  [[gnu::noinline]] void move_to(std::size_t room) {
    T* const first = room > kInline ? std::allocator<T>().allocate(room) : inline_;
    T* const last = std::uninitialized_move(begin_, end_, first);
    clear_out();
    begin_ = first;
    end_ = last;
    limit_ = first + std::max(room, kInline);
  }
  void clear_out() {
    std::destroy(begin_, end_);
    if (begin_ != inline_) std::allocator<T>().deallocate(begin_, capacity());
  }

  T* begin_ = inline_;
  T* end_ = inline_;
  T* limit_ = inline_ + kInline;
  union {
    T inline_[kInline];
  };
};

}  // namespace railmpi
