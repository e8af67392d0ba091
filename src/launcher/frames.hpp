#pragma once

#include <optional>

#include "bootstrap/agent/protocol.hpp"

namespace railmpi::launcher {

struct Frame {
  std::uint32_t kind = 0;
  ByteView payload;  // valid until the next add()
};

// Cuts a stream back into the frames that bootstrap::make_frame made.
class FrameReader {
 public:
  static constexpr std::size_t kLargest = 1024 * kMiB;

  void add(ByteView bytes);
  // Throws as soon as a header announces more than `largest`.
  std::optional<Frame> next(std::size_t largest = kLargest);

 private:
  Bytes buffer_;
  std::size_t used_ = 0;
};

}  // namespace railmpi::launcher
