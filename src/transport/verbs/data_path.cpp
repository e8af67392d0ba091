#include "transport/verbs/data_path.hpp"

#include <algorithm>

namespace railmpi::transport::verbs {
namespace {

constexpr std::size_t kReceiveDepth = 128;
// Adapters add one entry and round up to a power of two.
constexpr int kCompletionCapacity = 4095;
// With its headers this fills a request of 256 bytes on mlx5.
constexpr std::uint32_t kWantedInlineSize = 236;
// Destroying a queue pair discards its completions, and with them the shared buffers that they
// name. Not every device says when the last has come, so a halted one is kept this long.
constexpr Duration kRetirement = std::chrono::seconds(1);
// Only an adapter that has died takes so long to hand back the requests of a halted queue pair.
constexpr Duration kLongestFlush = std::chrono::seconds(1);
constexpr Duration kFlushPoll = std::chrono::milliseconds(1);

int completion_capacity(const Device& device) {
  const std::size_t affordable =
      std::bit_floor(device.registry().memlock_limit() / 16 / kCacheLine) - 1;
  return std::min(static_cast<int>(std::min<std::size_t>(kCompletionCapacity, affordable)),
                  device.limits().max_cqe);
}

std::string explain(ibv_wc_status status) {
  if (status == IBV_WC_RETRY_EXC_ERR) {
    return "the peer stopped answering (transport retry counter exceeded)";
  }
  if (status == IBV_WC_WR_FLUSH_ERR) return "the adapter gave the connection up";
  return fmt::format("a transfer failed: {}", ibv_wc_status_str(status));
}

}  // namespace

DataPath::DataPath(Device& device, int port, std::uint32_t max_message_size,
                   MutableBytes frame_arena)
    : arena_key_(device.register_arena(frame_arena)),
      receives_(device, kRdmaFrameSize, kReceiveDepth),
      capacity_(completion_capacity(device)),
      completions_(device, capacity_, Urgency::kData, nullptr),
      budget_(capacity_ - receives_.depth()),
      home_{device, port, completions_, receives_},
      largest_read_(max_message_size),
      inline_size_(kWantedInlineSize),
      break_timer_(device.loop(), [this] { report_breaks(); }),
      retirement_timer_(device.loop(), [this] { destroy_retired(); }) {}

RcConnection* DataPath::find(std::uint32_t qp_number) {
  if (latest_ != nullptr && latest_->local().number == qp_number) return latest_;
  const auto found = connections_.find(qp_number);
  return latest_ = found == connections_.end() ? nullptr : found->second.get();
}

inline void DataPath::complete(const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
    complete_failed(completion);
    return;
  }
  RcConnection* connection = find(completion.qp_num);
  if ((completion.wr_id & kReceiveBit) != 0) {
    if (connection != nullptr) {
      connection->receiver().on_frame(*connection, receives_.contents(completion));
    }
    receives_.release(completion.wr_id);
  } else if (connection != nullptr) {
    connection->on_send_done(completion.wr_id);
    resume_reads();
  }
}

bool DataPath::poll() {
  CompletionQueue::Batch batch;
  const std::span<const ibv_wc> completions = completions_.poll(batch);
  for (const ibv_wc& completion : completions) complete(completion);
  return !completions.empty();
}

void DataPath::drain() {
  constexpr int kBatchSize = std::tuple_size_v<CompletionQueue::Batch>;
  int left = capacity_;
  while (left > 0 && poll()) left -= kBatchSize;
}

void DataPath::complete_failed(const ibv_wc& completion) {
  const bool is_receive = (completion.wr_id & kReceiveBit) != 0;
  if (is_receive) receives_.release(completion.wr_id);
  RcConnection* connection = find(completion.qp_num);
  if (connection == nullptr) return;
  break_off(*connection, explain(completion.status));
  if (!is_receive) connection->retire_until(completion.wr_id);
  resume_reads();
}

void DataPath::resume_reads_later(RcConnection& connection) {
  if (!connection.linked()) short_of_budget_.push_back(connection);
}

void DataPath::resume_reads() {
  while (!short_of_budget_.empty() && !budget_.exhausted()) {
    short_of_budget_.pop_front().post_reads();
  }
}

std::string DataPath::name() const { return fmt::format("{}:{}", home_.device.name(), home_.port); }

RcConnection& DataPath::add(const Route& route, std::uint32_t first_psn, Receiver& receiver) {
  auto connection = std::make_unique<RcConnection>(*this, route, first_psn, receiver);
  const std::uint32_t number = connection->local().number;
  return *(connections_[number] = std::move(connection));
}

void DataPath::break_off(RcConnection& connection, std::string reason) {
  if (connection.halted()) return;
  connection.halt();
  breaks_.push_back(
      {connection.local().number, std::move(reason), home_.device.loop().now() + kLongestFlush});
  break_timer_.start({});
}

void DataPath::break_off_where(const std::function<std::string(const RcConnection&)>& reason_for) {
  for (const auto& [number, connection] : connections_) {
    std::string reason = reason_for(*connection);
    if (!reason.empty()) break_off(*connection, std::move(reason));
  }
}

void DataPath::report_breaks() {
  // Frames that arrived before the break come first.
  drain();
  const Instant now = home_.device.loop().now();
  for (Break& broken : std::exchange(breaks_, {})) {
    RcConnection* connection = find(broken.qp_number);
    if (connection == nullptr) continue;
    if (connection->flushed() || now >= broken.latest) {
      retire(*connection);
      connection->receiver().on_broken(*connection, broken.reason);
    } else {
      breaks_.push_back(std::move(broken));
    }
  }
  if (!breaks_.empty() && !break_timer_.running()) break_timer_.start(kFlushPoll);
}

void DataPath::retire(RcConnection& connection) {
  auto entry = connections_.extract(connection.local().number);
  if (entry.empty()) return;
  if (!connection.halted()) connection.halt();
  latest_ = nullptr;
  retired_.push_back({std::move(entry.mapped()), home_.device.loop().now() + kRetirement});
  if (!retirement_timer_.running()) retirement_timer_.start(kRetirement);
}

void DataPath::destroy_retired() {
  const Instant now = home_.device.loop().now();
  drain();
  while (!retired_.empty() && retired_.front().until <= now) retired_.pop_front();
  if (!retired_.empty()) retirement_timer_.start(retired_.front().until - now);
  resume_reads();
}

}  // namespace railmpi::transport::verbs
