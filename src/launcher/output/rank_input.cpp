#include "launcher/output/rank_input.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace railmpi::launcher {
namespace {

constexpr std::size_t kMostUnreadInput = 1024 * kMiB;

}  // namespace

RankInput::Reader::Reader(RankInput& input, Fd pipe)
    : outlet(input.loop_, std::move(pipe), [&input] { input.feed(); }) {}

Fd RankInput::add_rank() {
  Pipe pipe;
  readers_.emplace_back(*this, std::move(pipe.write_end));
  return std::move(pipe.read_end);
}

void RankInput::add(ByteView bytes) {
  has_ended_ |= bytes.empty();
  if (!bytes.empty()) chunks_.emplace_back(bytes.begin(), bytes.end());
  held_ += bytes.size();
  feed();
  if (held_ > kMostUnreadInput) {
    fail("a rank has left {} of standard input unread; give --stdin only the ranks that read it",
         size_text(kMostUnreadInput));
  }
}

void RankInput::feed() {
  const std::uint64_t end = first_chunk_ + chunks_.size();
  std::uint64_t slowest = end;
  std::uint64_t taken = acknowledged_;
  for (Reader& reader : readers_) {
    Outlet& outlet = reader.outlet;
    while (outlet.is_open() && outlet.backlog() == 0 && reader.next_chunk < end) {
      const Bytes& chunk = chunks_[reader.next_chunk++ - first_chunk_];
      reader.given += chunk.size();
      outlet.write(chunk);
    }
    if (!outlet.is_open()) continue;
    slowest = std::min(slowest, reader.next_chunk);
    taken = std::max(taken, reader.given - outlet.backlog());
    if (has_ended_ && reader.next_chunk == end) outlet.close_when_written();
  }
  for (; first_chunk_ < slowest; ++first_chunk_) {
    held_ -= chunks_.front().size();
    chunks_.pop_front();
  }
  const std::uint64_t news = taken - std::exchange(acknowledged_, taken);
  if (news != 0) send_(Event::kInputTaken, bytes_of(news));
}

}  // namespace railmpi::launcher
