// Point-to-point messages for one rank: matching, protocols and progress over any transport.
//
// The engine has no globals and one owner at a time. A fault that it cannot mend, such as a peer
// that no path reaches, ends the job through the bootstrap.
#pragma once

#include <optional>
#include <set>

#include "engine/match/matcher.hpp"
#include "engine/peers/connector.hpp"
#include "engine/peers/peer_list.hpp"
#include "engine/peers/peer_table.hpp"
#include "engine/progress/idler.hpp"
#include "engine/progress/progress_lock.hpp"
#include "engine/progress/task.hpp"
#include "engine/progress/waits.hpp"
#include "engine/progress/wake_request.hpp"
#include "engine/protocol/bundler.hpp"
#include "engine/protocol/outbox.hpp"
#include "engine/protocol/rendezvous_receiver.hpp"
#include "engine/protocol/rts_index.hpp"

namespace railmpi::engine {

class Engine final : NonCopyable, private ChannelEvents {
 public:
  // Collective over the job. `take_inventory` is called only if the job needs a network.
  Engine(EventLoop& loop, bootstrap::Bootstrap& bootstrap, const Settings& settings,
         const TakeInventory& take_inventory);
  ~Engine();

  // Collective: returns when every rank has called it, serving peers until then, and hands the
  // bootstrap the traffic. Requests that are not done must outlive this call.
  void finish();
  // Returns when every peer has all that was sent to it, or has left. The process may then go.
  void settle();
  // What finish() does after its barrier. Otherwise only for a rank that has settled, under a
  // launcher that sees ranks off.
  void stop();
  // Under any other launcher a rank that is done stays until all are, and tells those who wait for
  // it. `if_expected` is called if its neighbour calls expect_neighbour().
  void take_leave(std::function<void()> if_expected);
  void expect_neighbour();

  // What this rank has sent so far.
  std::vector<bootstrap::Traffic> traffic();

  // The ranks of this job, and this one among them.
  PeerList job_peers() const { return {0, bootstrap_.job().size}; }
  PeerId self() const { return bootstrap_.job().self.rank; }
  // Every process splits peers alike, though by other numbers. Another job is another host.
  int host_of(PeerId peer) const { return peers_.host_of(peer); }
  bool shares_memory_with(PeerId peer) const { return peers_.shares_memory_with(peer); }
  // For such a peer.
  transport::shm::Sender& link_to(PeerId peer) { return reach(peer).link; }
  std::weak_ptr<const void> shared_memory_lifetime() const { return shm_.lifetime(); }
  Identity identity_of(PeerId peer) const { return peers_.identity_of(peer); }
  PeerId known_as(const Identity& identity);
  // For a new group. The external peers that are in none are forgotten once they have left.
  JobHolds hold_jobs_of(const PeerList& peers);
  Groups& groups() { return connector_.groups(); }
  EventLoop& loop() { return loop_; }
  bootstrap::Bootstrap& bootstrap() { return bootstrap_; }
  // See transport::Network::set_stable().
  void set_stable(ByteView memory, bool stable) { connector_.set_stable(memory, stable); }

  // The short path: completes a standard send at once, or does nothing and leaves it to send().
  [[gnu::always_inline]] bool try_send(PeerId to, const Envelope& envelope,
                                       const datatype::Buffer& data) {
    return peers_[to].try_send_short(envelope, data);
  }
  // The same for a program that will wait for it, so that it may leave with others: see Bundler.
  [[gnu::always_inline]] bool try_send_soon(PeerId to, const Envelope& envelope,
                                            const datatype::Buffer& data) {
    Peer& peer = peers_[to];
    if (peer.channel) return bundler_.try_send(peer, envelope, data, polls_);
    return peer.try_send_short(envelope, data);
  }
  [[gnu::always_inline]] void release_bundles() {
    if (bundler_.is_holding()) [[unlikely]] {
      release_held_bundles();
    }
  }

  // Starts a send, which may be done on return. It may make progress on other requests.
  void send(Request& request, PeerId to, const Envelope& envelope, const datatype::Buffer& data,
            SendMode mode = SendMode::kStandard, SendHints hints = {});

  // Starts a receive, which may be done on return. `pattern` may hold kAnySource and kAnyTag.
  [[gnu::always_inline]] void receive(Request& request, const Envelope& pattern,
                                      const datatype::Buffer& into) {
    if (Message* message = matcher_.has_messages() ? claim(pattern) : nullptr) {
      return receive(request, *message, into);
    }
    request.cancelled_ = false;
    request.buffer_ = into;
    request.stage_ = Request::Stage::kPosted;
    matcher_.post(request, pattern);
  }

  // These two look only at what has arrived: they make no progress.
  std::optional<Arrival> probe(const Envelope& pattern);
  // Sets a message aside, with its Arrival in Message::arrival, for the receive() below.
  Message* claim(const Envelope& pattern);
  void receive(Request& request, Message& claimed, const datatype::Buffer& into);

  // The request becomes done, now or later, and cancelled() says whether it came in time.
  void cancel(Request& request);
  // Makes a send that is not done go on from a copy of its data. Whatever its receiver does,
  // Request::needs_former_buffer() becomes false, now or later.
  void swap_buffer(Request& send, const datatype::Buffer& copy);

  // One step of all that is under way. Says whether anything happened.
  bool progress();
  // The same for calls that must not wait, such as MPI_Test. A program may loop on them, so an idle
  // step gives way on a crowded host.
  void poll() {
    if (!progress()) idler_.give_way();
  }

  // `describe` adds what would end the wait to a list of Wants, if anyone asks.
  template <typename Condition, typename Describe = WantsOnly<Want::Kind::kUnknown>>
  [[gnu::always_inline]] void wait_until(Condition&& condition, Describe describe = {}) {
    release_bundles();
    if (condition()) return;
    shm_.set_waiting(true);
    Idler::Spell spell;
    std::unique_ptr<Wait> long_wait;
    do {
      if (progress()) {
        if (condition()) break;
        spell = {};
      } else if (idler_.should_sleep(spell)) [[unlikely]] {
        if (!long_wait) long_wait = enter_wait(spell.start.value_or(Instant()), describe);
        sleep();
      }
      if (lock_ != nullptr) lock_->let_others_in();
    } while (!condition());
    shm_.set_waiting(false);
  }
  [[gnu::always_inline]] void wait(const Request& request) {
    wait_until([&] { return request.done(); },
               [&request](Wants& wants) { wants.push_back(Want::of(request)); });
  }
  // Ends the job if `partner` is done with MPI, and so the request never will be.
  void wait_for(const Request& request, PeerId partner);

  // For a callback of the event loop.
  Waits& waits() { return waits_; }
  Inspection inspect();

  // A task is detached before it is destroyed.
  void attach(Task& task);
  void detach(Task& task) { tasks_.detach(task); }
  class Attachment : NonCopyable {
   public:
    Attachment(Engine& engine, Task& task) : engine_(engine), task_(task) { engine.attach(task); }
    ~Attachment() { engine_.detach(task_); }

   private:
    Engine& engine_;
    Task& task_;
  };

  // Makes waits give up `lock`, which every caller holds. `sleep` waits for the loop's events
  // without it.
  void share_among_threads(ProgressLock& lock, std::function<bool(Duration)> sleep) {
    lock_ = &lock;
    sleep_unlocked_ = std::move(sleep);
  }

  // The service thread's step, while the program is outside the library. Returns what it should
  // wake for next.
  Urgency serve();
  WakeRequest& wake_request() { return wake_request_; }

 private:
  // engine.cpp
  void share_memory();
  Peer& reach(PeerId id);
  [[noreturn, gnu::cold]] void end_job(const std::exception& error);

  // arrivals.cpp
  void drain_shared_memory();
  bool try_match_eager(ByteView frame);
  void on_frame(Peer& peer, ByteView frame) override;
  [[gnu::noinline]] void on_any_frame(Peer& peer, ByteView frame);
  void on_read_done(Peer& peer, std::uint64_t token) override;
  void handle(Peer& peer, ByteView frame);
  void on_bundle(Peer& peer, ByteReader reader);
  void on_rts(Peer& peer, ByteView frame);

  // cancel.cpp
  void on_cancel(Peer& peer, const wire::Cancel& cancel);
  void on_recall(Peer& peer, const wire::Recall& recall);

  // parting.cpp
  bool has_left(PeerId id) const;
  void watch_for_leave(PeerId id);
  void tell(PeerId id, wire::Parting::News news);
  void on_parting(Peer& peer, wire::Parting::News news);
  void answer_as_leaver();
  bool has_transfers_with(const Peer& peer) const;
  void settle_with(std::vector<PeerId> ids);
  bool let_go_of(PeerId external_peer);
  void forget_past_external_peers();

  // link_events.cpp
  void on_links_changed(Peer& peer) override;
  void on_link_lost(Peer& peer, Link& link, std::string_view reason) override;
  void on_recovered(Peer& peer) override;
  void on_stripes_wanted(Peer& peer) override;
  void schedule_health_check();
  void check_health();

  // unexpected.cpp
  Message& keep(Peer& peer, const Arrival& arrival, ByteView frame);
  void discard(Message& message);
  void throttle(Peer& peer, bool on);

  // waits.cpp
  std::vector<PeerId> ask_for_receipts();

  // progress.cpp
  bool move_data();
  bool step();
  Duration arm();
  void sleep();
  void flush(Peer& peer);
  void release_held_bundles();
  bool has_work_under_way() const;
  void keep_tending();
  void tend();
  void on_wake();
  void take_steps();
  void stand_in();
  void on_stalled() override { keep_tending(); }

  // An exception must not reach the program while its requests are in the engine's lists.
  template <typename Step>
  [[gnu::always_inline]] std::invoke_result_t<Step> or_end_job(Step&& step) {
    try {
      return step();
    } catch (const std::exception& error) {
      end_job(error);
    }
  }

  template <typename Describe>
  [[gnu::noinline]] std::unique_ptr<Wait> enter_wait(Instant since, Describe describe) {
    return or_end_job([&] { return waits_.enter(since, describe); });
  }

  EventLoop& loop_;
  bootstrap::Bootstrap& bootstrap_;
  std::size_t unexpected_limit_;
  Idler idler_;
  WakeRequest wake_request_;
  transport::shm::Segment shm_;
  Channels channels_;
  PeerTable peers_;
  Connector connector_;
  Matcher matcher_;
  MessageStore messages_;
  // After the connector, since a transfer may hold a region of its networks.
  RendezvousSender outgoing_;
  RendezvousReceiver incoming_;
  Outbox outbox_;
  Bundler bundler_;
  Timer tend_timer_;
  Timer health_timer_;
  Tasks tasks_;
  Waits waits_;
  RtsIndex rts_index_;
  ProgressLock* lock_ = nullptr;
  std::function<bool(Duration)> sleep_unlocked_;
  // The threads in `sleep_unlocked_`. The lock counts them too, but would cost a poll a second
  // load.
  int sleepers_ = 0;
  std::uint32_t polls_ = 0;
  bool on_service_thread_ = false;
  // Since the last tending.
  bool program_has_polled_ = false;
  // The program has long been away from unfinished work, so the service thread does the polling.
  bool standing_in_ = false;
  // The program's requests and buffers may be gone.
  bool finished_ = false;

  // See wire::Parting. Those who have said that they are done, and who have asked if this rank is.
  std::set<PeerId> leavers_;
  std::set<PeerId> enquirers_;
  bool is_expected_ = false;
  std::function<void()> if_expected_;
};

}  // namespace railmpi::engine
