// Times batches of reads from a peer's memory, for a few tenths of a second at any speed.
#pragma once

#include "transport/rails.hpp"

namespace railmpi::cli::doctor {

class ReadMeter {
 public:
  // The size of the memory at both ends, which is read over and over.
  static constexpr std::size_t kSize = 256 * kKiB;

  // Starts the first reads.
  ReadMeter(EventLoop& loop, transport::Connection& connection, transport::RemoteKey source,
            MutableBytes into, transport::Region& target);

  // Returns the best batch's speed, in Gb/s, after the last read.
  std::optional<double> on_read_done();

 private:
  void start_batch();
  void post_reads();

  EventLoop& loop_;
  transport::Connection& connection_;
  transport::RemoteKey source_;
  MutableBytes into_;
  transport::Region& target_;

  Instant start_;
  Instant batch_start_;
  std::size_t batch_size_ = 32 * kKiB;
  std::size_t unposted_ = 0;
  int in_flight_ = 0;
  int batches_timed_ = 0;
  double best_ = 0;
};

}  // namespace railmpi::cli::doctor
