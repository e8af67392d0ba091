// The frames that engines exchange, on any transport. A change needs a new transport::kWireVersion.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "engine/request.hpp"
#include "transport/rails.hpp"

namespace railmpi::engine::wire {

// An index into the table of transfers at one end.
using TransferId = std::uint32_t;

enum class Kind : std::uint32_t {
  kEager,
  kRts,
  kCts,
  kFragment,
  kWritten,
  kFin,
  kCancel,
  kCancelled,
  kThrottle,
  kRkeyRequest,
  kRkeyReply,
  kNewAddress,
  kBundle,
  kWantPrefix,
  kRecall,
  kRecalled,
  kParting,
};

// It is in the first byte.
inline Kind kind_of(ByteView frame) {
  static_assert(std::endian::native == std::endian::little);
  return static_cast<Kind>(ByteReader(frame).get<std::uint8_t>());
}

// A message's frame starts with its kind and its envelope, which share a word to keep it short.
template <Kind kKind>
class Addressed {
 public:
  Addressed() = default;
  explicit Addressed(const Envelope& envelope)
      : kind_and_context_(envelope.context << kKindBits | static_cast<std::uint8_t>(kKind)),
        source_(envelope.source),
        tag_(envelope.tag) {}

  // These two are also for one that was read from a frame of any kind. If that is not its own, the
  // context is past the last, and so matches no receive.
  bool is_of_its_kind() const {
    return static_cast<std::uint8_t>(kind_and_context_) == static_cast<std::uint8_t>(kKind);
  }
  Envelope envelope() const {
    const std::uint64_t word = kind_and_context_ ^ static_cast<std::uint8_t>(kKind);
    return {std::rotr(word, kKindBits), source_, tag_};
  }

 private:
  static constexpr int kKindBits = std::countl_zero(kLastContext);

  std::uint64_t kind_and_context_ = 0;
  std::int32_t source_ = 0;
  std::int32_t tag_ = 0;
};

// A whole message. The payload follows.
using Eager = Addressed<Kind::kEager>;

// Whole messages that were sent in a burst. Each is an Eager and its payload, after their length.
struct Bundle {
  Kind kind = Kind::kBundle;
};

// Where the receiver of an announced message finds its data.
enum class Source : std::uint8_t {
  kAttached,  // after the header
  kExposed,   // in the sender's memory: at `address`, or as the Rkeys after the header say
  kOnRequest  // only by a Cts
};

// A message whose sender waits for the match: it is large or synchronous, or the receiver is full.
struct Rts : Addressed<Kind::kRts> {
  using Addressed::Addressed;

  std::uint64_t size = 0;
  std::uint64_t address = 0;
  TransferId sender = 0;
  Source source = Source::kOnRequest;
  // Within a host its prefix may follow unasked, as this many Fragments on full bounce buffers.
  // They cover the wait for the answer, and are dropped if the receive is not posted yet.
  std::uint8_t prefix_bounce_buffers = 0;
  // The SendHints, as 0 or 1.
  std::uint8_t awaited = 0;
  std::uint8_t fresh = 0;
};

// Lets the receiver read an announced message by one link. A key is good for that link alone, so
// none is ever used with a device other than the one that gave it.
struct Rkey {
  std::uint64_t epoch = 0;
  transport::RemoteKey key;
};

// Asks for a Rkey on a link that has come about since the RTS. There may be no reply.
struct RkeyRequest {
  Kind kind = Kind::kRkeyRequest;
  TransferId sender = 0;
  std::uint64_t epoch = 0;
};

struct RkeyReply {
  Kind kind = Kind::kRkeyReply;
  TransferId sender = 0;
  Rkey rkey;
};

// How a large message crosses a host: by the kernel, or in fragments through the caches or memory.
enum class CopyWay : std::uint16_t { kSingle, kPipelined, kPastCache };

// Asks the sender for a range of an announced message. With a ticket it is an offer: the sender
// may write the range to `address` itself, provided that it wins the ticket.
struct Cts {
  Kind kind = Kind::kCts;
  TransferId sender = 0;
  TransferId receiver = 0;
  std::uint32_t ticket = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t address = 0;
  CopyWay way = CopyWay::kPipelined;
  std::array<std::uint16_t, 3> unused{};
};

inline constexpr TransferId kPrefix = UINT32_MAX;

// Part of what was pulled, or of the last Rts's prefix if `receiver` is kPrefix. The data follow:
// in shared memory, from the next cache line.
struct Fragment {
  Kind kind = Kind::kFragment;
  TransferId receiver = 0;
  std::uint64_t offset = 0;
};

// The sender wrote this many bytes into the receiver's buffer.
struct Written {
  Kind kind = Kind::kWritten;
  TransferId receiver = 0;
  std::uint64_t size = 0;
};

// The receiver has read this many bytes by itself, or has no room for them.
struct Fin {
  Kind kind = Kind::kFin;
  TransferId sender = 0;
  std::uint64_t size = 0;
  // Of the link that they were read by, if any.
  std::uint64_t epoch = 0;
};

template <Kind kKind>
struct AboutRts {
  Kind kind = kKind;
  TransferId sender = 0;
  std::uint64_t unused = 0;  // keeps the frame larger than a bare one
};

// Withdraws an RTS. One that was matched already goes ahead, and gets no reply.
using Cancel = AboutRts<Kind::kCancel>;
using Cancelled = AboutRts<Kind::kCancelled>;

// The same for the memory that it exposed. The message keeps its place, and must be pulled.
using Recall = AboutRts<Kind::kRecall>;
using Recalled = AboutRts<Kind::kRecalled>;

// Between the ranks of a job whose launcher cannot say that one of them is done with MPI.
struct Parting {
  enum class News : std::uint32_t {
    kTellMe,    // when you are done
    kGone,      // the answer
    kExpected,  // I have called MPI_Init, so you must too
  };

  Kind kind = Kind::kParting;
  News news{};
  std::uint64_t unused = 0;  // keeps the frame larger than a bare one
};

// Tells a sender to announce every message, or lets it be eager again.
struct Throttle {
  Kind kind = Kind::kThrottle;
  std::uint32_t on = 0;
  std::uint64_t unused = 0;
};

// Large messages of one class tend to cross a host best in the same way.
using LoadClass = std::uint8_t;
inline constexpr std::size_t kLoadClasses = 64;

constexpr LoadClass load_class(std::size_t size, bool fresh) {
  const std::size_t magnitude = std::min<std::size_t>(std::bit_width(size), kLoadClasses / 2 - 1);
  return static_cast<LoadClass>(2 * magnitude + (fresh ? 1 : 0));
}

// Says which messages should bring a prefix from now on.
struct WantPrefix {
  Kind kind = Kind::kWantPrefix;
  std::uint32_t unused = 0;
  // A bit for each LoadClass.
  std::uint64_t classes = 0;
};

// The sender's RDMA address follows, which has changed since the job began.
struct NewAddress {
  Kind kind = Kind::kNewAddress;
  std::array<std::uint32_t, 3> unused{};
};

// Writes `header` and, after it, `size` bytes of `data` from `offset` on.
template <Plain Header>
[[gnu::always_inline]] inline void build(std::byte* frame, const Header& header,
                                         const datatype::Buffer& data, std::size_t offset,
                                         std::size_t size) {
  data.pack(offset, {frame + sizeof header, size});
  std::memcpy(frame, &header, sizeof header);
}

// What a frame has for headers beyond its largest payload.
inline constexpr std::size_t kHeaderRoom = 64;

}  // namespace railmpi::engine::wire
