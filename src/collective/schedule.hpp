// One rank's part in a collective: a list of steps, planned once and then run any number of times.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "base/pinned.hpp"
#include "collective/scratch.hpp"
#include "collective/team.hpp"
#include "datatype/reduction.hpp"
#include "engine/request.hpp"

namespace railmpi::collective {

// Which group of an intercommunicator a rank belongs to.
enum class Side : std::uint8_t { kLocal, kRemote };

enum class Action : std::uint8_t { kSend, kReceive, kReceiveAtMost, kWait, kCopy, kCombine };

struct Step {
  Action action;
  Side side;
  int rank;
  datatype::Buffer from;
  datatype::Buffer to;
  // The second operand of kCombine.
  const std::byte* right = nullptr;
};

// Steps start in order, and a transfer does not hold up the steps after it until wait(). Transfers
// between two ranks match in the order in which each planned them. The team, and the buffers and
// types that steps name, must outlive every run.
class Schedule : Pinned {
 public:
  using Buffer = datatype::Buffer;

  // The most transfers in flight; one more waits for the oldest.
  static constexpr std::size_t kWindow = 32;

  // Makes a schedule that is new, or was cleared, the team's next collective. If `add_steps`
  // throws, the team is left as it was.
  template <typename Plan>
  void plan(Team& team, Plan&& add_steps) {
    team_ = &team;
    add_steps(*this);
    sequence_ = team.sequence++;
  }
  void clear();

  const Team& team() const { return *team_; }
  int rank() const { return team_->rank; }
  int size() const { return team_->size(); }
  const std::vector<Step>& steps() const { return steps_; }

  Buffer scratch(std::size_t size) { return {scratch_.take(size), size}; }
  void send(int rank, const Buffer& data, Side side = Side::kLocal) {
    steps_.push_back({Action::kSend, side, rank, data, {}});
  }
  // The message must fill the buffer.
  void receive(int rank, const Buffer& room, Side side = Side::kLocal) {
    steps_.push_back({Action::kReceive, side, rank, {}, room});
  }
  void receive_at_most(int rank, const Buffer& room, Side side = Side::kLocal) {
    steps_.push_back({Action::kReceiveAtMost, side, rank, {}, room});
  }
  // Waits for all transfers so far. A schedule's end does so too.
  void wait() { steps_.push_back({Action::kWait, Side::kLocal, 0, {}, {}}); }
  // Sends, receives and waits.
  void exchange(int to, const Buffer& data, int from, const Buffer& room,
                Side side = Side::kLocal) {
    send(to, data, side);
    receive(from, room, side);
    wait();
  }
  // `from` may be shorter than `to`.
  void copy(const Buffer& from, const Buffer& to) {
    const bool same = from.base == to.base && from.layout == to.layout && from.size <= to.size;
    if (!same && from.size != 0) steps_.push_back({Action::kCopy, Side::kLocal, rank(), from, to});
  }
  // Sets the operation of combine(), whose buffers are contiguous and of one size.
  void reduce_with(const datatype::Reduction& reduction) { reduction_ = reduction; }
  void combine(const Buffer& left, const Buffer& right, const Buffer& out) {
    steps_.push_back({Action::kCombine, Side::kLocal, 0, left, out, right.base});
  }

  void start();
  // Does what can be done without waiting, and says whether the run is over. The caller makes the
  // engine progress.
  bool advance();
  // After a run: throws if a message was of the wrong size. The run went on regardless, so that no
  // other rank is left waiting.
  void check() const;
  // Starts, waits for the end and checks.
  void run();

 private:
  struct Transfer {
    engine::Request request;
    const Step* step = nullptr;
  };
  struct Mismatch {
    int sender;
    std::size_t sent;
    std::size_t expected;
  };

  bool perform(const Step&);
  void start_send(const Step&);
  void start_receive(const Step&);
  engine::Request& track(const Step&);
  bool drain_to(std::size_t in_flight);
  void check_size(const Step&, std::size_t sent);
  int tag(Side) const;

  const Team* team_ = nullptr;
  std::uint32_t sequence_ = 0;
  std::vector<Step> steps_;
  datatype::Reduction reduction_;
  Scratch scratch_;

  std::size_t next_step_ = 0;
  std::size_t started_ = 0;
  std::size_t finished_ = 0;
  std::optional<Mismatch> mismatch_;
  std::array<Transfer, kWindow> transfers_;
};

// Runs blocking collectives in schedules that it reuses. One pool serves all the teams of an
// engine, and is used only by the engine's owner.
class SchedulePool {
 public:
  template <typename Plan>
  void run(Team& team, Plan&& plan) {
    const Loan loan(*this);
    loan.schedule.plan(team, plan);
    loan.schedule.run();
  }

 private:
  struct Loan : Pinned {
    explicit Loan(SchedulePool&);
    ~Loan();

    SchedulePool& pool;
    Schedule& schedule;
  };

  Schedule& take();

  std::vector<std::unique_ptr<Schedule>> schedules_;
  std::vector<Schedule*> idle_;
};

}  // namespace railmpi::collective
