#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <utility>

#include "base/list.hpp"
#include "engine/request.hpp"

namespace railmpi::engine {

// Elements by envelope, oldest first among those with the same one. `KeyOf` gives an element's
// envelope, and tags the list node that it uses.
template <typename T, typename KeyOf, typename Tag = KeyOf>
class HashedQueue {
 public:
  bool empty() const { return size_ == 0; }
  // What for_each() has to walk.
  std::size_t buckets() const { return bucket_count_; }

  [[gnu::always_inline]] void push(T& element) {
    if (++size_ > bucket_count_) [[unlikely]] {
      grow();
    }
    bucket(KeyOf()(element)).push_back(element);
  }

  [[gnu::always_inline]] void remove(T& element) {
    static_cast<ListNode<Tag>&>(element).unlink();
    --size_;
  }

  template <typename Accept>
  [[gnu::always_inline]] T* find_if(const Envelope& key, Accept&& accept) {
    for (T& element : bucket(key)) {
      if (KeyOf()(element) == key && accept(element)) return &element;
    }
    return nullptr;
  }

  [[gnu::always_inline]] T* find(const Envelope& key) {
    return find_if(key, [](const T&) { return true; });
  }

  // `visit` may remove the element that it is given.
  template <typename Visit>
  void for_each(Visit&& visit) {
    for (std::size_t i = 0; i < bucket_count_; ++i) buckets_[i].sweep(visit);
  }

 private:
  using Bucket = List<T, Tag>;
  static constexpr std::size_t kFirstBucketCount = 64;

  [[gnu::always_inline]] Bucket& bucket(const Envelope& key) {
    const std::uint64_t mixed = std::rotl(key.context, 40) ^
                                (std::uint64_t{static_cast<std::uint32_t>(key.source)} << 20) ^
                                static_cast<std::uint32_t>(key.tag);
    return buckets_[(mixed * 0x9e3779b97f4a7c15) >> shift_];  // Fibonacci hashing
  }

  [[gnu::noinline]] void grow() {
    const auto old = std::exchange(buckets_, std::make_unique<Bucket[]>(4 * bucket_count_));
    const std::size_t old_count = std::exchange(bucket_count_, 4 * bucket_count_);
    shift_ -= 2;
    for (std::size_t i = 0; i < old_count; ++i) {
      while (!old[i].empty()) {
        T& element = old[i].pop_front();
        bucket(KeyOf()(element)).push_back(element);
      }
    }
  }

  std::unique_ptr<Bucket[]> buckets_ = std::make_unique<Bucket[]>(kFirstBucketCount);
  std::size_t size_ = 0;
  std::size_t bucket_count_ = kFirstBucketCount;
  int shift_ = 64 - std::countr_zero(kFirstBucketCount);
};

}  // namespace railmpi::engine
