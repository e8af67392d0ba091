#include "railmpi/doctor/probe/read_meter.hpp"

#include <algorithm>

namespace railmpi::cli::doctor {
namespace {

// A shorter batch shows the latency, or a traffic shaper's burst, and so the next is twice as big.
constexpr std::chrono::milliseconds kShortestBatch{25};
constexpr int kBatchesWanted = 4;
constexpr std::chrono::seconds kLongestReading{1};
// 1 MiB is under way, which fills 400 Gb/s over a round trip of 20 us.
constexpr int kReadsInFlight = 4;

}  // namespace

ReadMeter::ReadMeter(EventLoop& loop, transport::Connection& connection,
                     transport::RemoteKey source, MutableBytes into, transport::Region& target)
    : loop_(loop),
      connection_(connection),
      source_(source),
      into_(into),
      target_(target),
      start_(loop.now()) {
  start_batch();
}

void ReadMeter::start_batch() {
  batch_start_ = loop_.now();
  unposted_ = batch_size_;
  post_reads();
}

void ReadMeter::post_reads() {
  for (; unposted_ > 0 && in_flight_ < kReadsInFlight; ++in_flight_) {
    const std::size_t size = std::min(unposted_, into_.size());
    unposted_ -= size;
    connection_.read(source_, into_.first(size), target_, 0);
  }
}

std::optional<double> ReadMeter::on_read_done() {
  --in_flight_;
  post_reads();
  if (in_flight_ > 0) return std::nullopt;

  const Instant now = loop_.now();
  const Duration taken = now - batch_start_;
  if (taken < kShortestBatch) {
    batch_size_ *= 2;
  } else {
    best_ =
        std::max(best_, static_cast<double>(batch_size_) * 8 / static_cast<double>(taken.count()));
    if (++batches_timed_ == kBatchesWanted || now - start_ > kLongestReading) return best_;
  }
  start_batch();
  return std::nullopt;
}

}  // namespace railmpi::cli::doctor
