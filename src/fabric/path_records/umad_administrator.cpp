#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "config/path_choices.hpp"
#include "fabric/path_records/administrator.hpp"
#include "fabric/path_records/sa_packet.hpp"
#include "fabric/path_records/umad_library.hpp"

namespace railmpi::fabric::paths {
namespace {

constexpr int kAdministratorQp = 1;
constexpr Duration kShortestRest = std::chrono::microseconds(200);
constexpr Duration kLongestRest = std::chrono::milliseconds(20);
constexpr std::chrono::milliseconds kLongestLinger(250);

class UmadPort : NonCopyable {
 public:
  UmadPort(const UmadLibrary& umad, const Source& source)
      : umad_(umad), number_(umad.open_port(source.device.c_str(), source.number)) {
    if (number_ == -EIO) fail_errno("cannot open the management device of {}", source.name());
    if (number_ < 0) fail("{} has no management device", source.name());
    fcntl(number_, F_SETFD, FD_CLOEXEC);
  }
  ~UmadPort() { umad_.close_port(number_); }

  int get() const { return number_; }

 private:
  const UmadLibrary& umad_;
  int number_;
};

class UmadAdministrator final : public Administrator {
 public:
  UmadAdministrator(EventLoop& loop, const Source& source, OnReply on_reply)
      : umad_(umad_library()),
        loop_(loop),
        source_(source),
        on_reply_(std::move(on_reply)),
        port_(umad_, source),
        agent_(umad_.register_agent(port_.get(), UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 0,
                                    nullptr)),
        poll_timer_(loop, [this] { receive(); }) {
    if (agent_ < 0) fail_errno("cannot send management packets on {}", source.name());
    try {
      watch_.emplace(loop, port_.get(), Readiness::kReadable, Urgency::kControl,
                     [this] { receive(); });
    } catch (const Error&) {
      watch_.reset();  // under ibsim the number is no real descriptor, so we poll
    }
  }

  // ibsim's library crashes or hangs if an answer comes while the port closes or the program ends.
  ~UmadAdministrator() override {
    if (watch_) return;
    Datagram datagram;
    for (; answers_due_ > 0; --answers_due_) {
      int size = sizeof(umad_sa_packet);
      if (umad_.recv(port_.get(), &datagram, &size, kLongestLinger.count()) < 0) break;
    }
  }

  void ask(const Query& query) override {
    Datagram datagram{};
    const umad_sa_packet packet = make_query(++last_id_, source_.gid, query.key);
    std::memcpy(umad_.get_mad(&datagram), &packet, sizeof packet);
    umad_.set_addr(&datagram, source_.sm_lid, kAdministratorQp, source_.sm_sl,
                   static_cast<int>(UMAD_QKEY));
    umad_.set_pkey(&datagram, default_partition_index());
    const auto window = std::chrono::milliseconds(kAnswerWindow).count();
    if (umad_.send(port_.get(), agent_, &datagram, sizeof packet, window, /*retries=*/0) == 0) {
      open_queries_[last_id_] = query;
      ++answers_due_;
    }
    tidy_up();
  }

 private:
  struct Datagram {
    alignas(ib_user_mad) std::array<std::byte, sizeof(ib_user_mad) + sizeof(umad_sa_packet)> room;
  };

  int default_partition_index() const {
    const std::optional<std::uint16_t> pkey = source_.pkey_for(kPartitionMask);
    return pkey ? std::ranges::find(source_.pkeys, *pkey) - source_.pkeys.begin() : 0;
  }

  void receive() {
    while (true) {
      Datagram datagram;
      int size = sizeof(umad_sa_packet);
      const int result = umad_.recv(port_.get(), &datagram, &size, /*timeout_ms=*/0);
      if (result < 0) {
        // A device that is gone would be ready for ever.
        if (result != -EAGAIN && result != -EINTR) watch_.reset();
        break;
      }
      --answers_due_;
      const ByteView packet(static_cast<const std::byte*>(umad_.get_mad(&datagram)),
                            std::clamp<int>(size, 0, sizeof(umad_sa_packet)));
      // Otherwise it is our own query, back from its time-out.
      if (umad_.status(&datagram) == 0) take(packet);
    }
    tidy_up();
  }

  void take(ByteView packet) {
    const std::optional<std::uint32_t> id = id_in(packet);
    if (!id || !open_queries_.contains(*id)) return;
    const Query query = open_queries_.at(*id);
    const std::optional<Reply> reply = read_reply(packet, source_.gid, query.key);
    if (!reply) return;
    std::erase_if(open_queries_, [&](const auto& open) {
      return open.second.key == query.key && open.second.generation == query.generation;
    });
    on_reply_(query, *reply);
  }

  void tidy_up() {
    if (open_queries_.empty()) return;
    const Instant now = loop_.now();
    const Duration waited = now - open_queries_.rbegin()->second.asked_at;
    std::erase_if(open_queries_,
                  [&](const auto& open) { return now - open.second.asked_at > kAnswerWindow; });
    if (!watch_) poll_timer_.start(std::clamp(waited / 4, kShortestRest, kLongestRest));
  }

  const UmadLibrary& umad_;
  EventLoop& loop_;
  const Source& source_;
  OnReply on_reply_;
  UmadPort port_;
  int agent_;
  std::uint32_t last_id_ = 0;
  std::int64_t answers_due_ = 0;
  std::map<std::uint32_t, Query> open_queries_;
  std::optional<Watch> watch_;
  Timer poll_timer_;
};

}  // namespace

std::unique_ptr<Administrator> open_umad_administrator(EventLoop& loop, const Source& source,
                                                       Administrator::OnReply on_reply) {
  return std::make_unique<UmadAdministrator>(loop, source, std::move(on_reply));
}

}  // namespace railmpi::fabric::paths
