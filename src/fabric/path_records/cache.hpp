// The paths from one port, and the host's pace, as they lie in a Storage.
//
// Block 0 is the header, and the rest is a hash table with a bucket in each block. The header and
// each entry carry a digest, so what is damaged, cut short or half written counts as absent.
#pragma once

#include "fabric/path_records/pace.hpp"
#include "fabric/path_records/record.hpp"
#include "fabric/path_records/storage.hpp"

namespace railmpi::fabric::paths {

// Part of a file's name too, so that two versions never meet.
inline constexpr std::uint32_t kCacheFormat = 1;
inline constexpr std::size_t kBuckets = 8192;
// A visit takes microseconds, so whoever holds the lock for this long has been stopped.
inline constexpr Duration kLockPatience = std::chrono::milliseconds(250);

struct Entry {
  Key key;
  Outcome outcome{};
  Instant time;
  Record record;
};

// Since the cache was made.
struct Counts {
  std::uint64_t hits = 0;
  std::uint64_t queries = 0;
  std::uint64_t unanswered = 0;
  std::uint64_t failures = 0;
  std::uint64_t flushes = 0;
};

// An entry or a header, with the digest that vouches for it.
template <Plain T>
struct Sealed {
  void seal(std::uint64_t salt) { check = digest(bytes_of(content), salt); }
  bool is_intact(std::uint64_t salt) const { return check == digest(bytes_of(content), salt); }

  T content;
  std::uint64_t check = 0;
};

struct CacheHeader {
  static constexpr std::size_t kJournalSize = 16;

  // Changes whenever all entries go, and salts their digests.
  std::uint64_t generation = 0;
  // What the entries rest on.
  Address source;
  std::uint16_t lid = 0;
  std::uint16_t sm_lid = 0;
  std::uint32_t pkeys_digest = 0;
  Pace pace;
  Counts counts;
  // The hashes of the latest keys to be stored, so that those who wait need not search.
  std::uint64_t stores = 0;
  std::array<std::uint32_t, kJournalSize> journal{};
};

// One short stay in the cache. Its maker has tried the lock, and this releases it.
class CacheVisit : NonCopyable {
 public:
  // Rebuilds a cache that is damaged, or is not that of `source`.
  CacheVisit(Storage& storage, const Address& source, Instant now);
  ~CacheVisit();

  Instant now() const { return now_; }
  CacheHeader& header() { return header_.content; }

  // Nobody hears events between jobs, so this flushes if the port is not as it was.
  void compare_with(const Source& source);
  void flush();

  std::optional<Entry> find(const Key& key) const;
  // In a full bucket, the oldest entry gives way.
  void store(const Key& key, const Reply& reply);
  void erase(const Key& key);
  std::vector<Entry> entries() const;

 private:
  using Bucket = std::array<Sealed<Entry>, kBlockSize / sizeof(Sealed<Entry>)>;

  Bucket read_bucket(std::size_t index) const;
  bool is_sound(const Sealed<Entry>& slot) const;
  void start_generation();

  Storage& storage_;
  Instant now_;
  Sealed<CacheHeader> header_;
};

}  // namespace railmpi::fabric::paths
