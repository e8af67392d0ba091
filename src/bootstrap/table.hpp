// Data about the whole job that a host holds once, however many ranks it runs.
#pragma once

#include <span>
#include <string_view>

#include "base/bytes.hpp"
#include "base/handles.hpp"
#include "base/non_copyable.hpp"

namespace railmpi::bootstrap {

// A list of byte strings in one block, in which any entry is found without reading the others.
class Table {
 public:
  static Bytes pack(std::span<const ByteView> entries);

  explicit Table(ByteView packed);

  std::size_t size() const { return size_; }
  ByteView at(std::size_t index) const;

 private:
  ByteView packed_;
  std::size_t size_;
};

// Which rank runs where.
class Roster {
 public:
  // Every host has a rank.
  static Bytes pack(std::span<const int> host_of_rank, std::span<const std::string> host_names);

  explicit Roster(ByteView packed) : table_(packed) {}

  int rank_count() const;
  int host_count() const;
  int host_of(int rank) const;
  int leader_of(int host) const;
  std::string_view host_name(int host) const;
  std::vector<std::string> host_names() const;
  std::vector<int> ranks_on(int host) const;

 private:
  Table table_;
};

// A file with no name that nobody can change.
Fd seal(ByteView contents);

class SealedView : NonCopyable {
 public:
  explicit SealedView(const Fd& file);
  ~SealedView();

  ByteView bytes() const { return {static_cast<const std::byte*>(address_), size_}; }

 private:
  std::size_t size_;
  void* address_;
};

}  // namespace railmpi::bootstrap
