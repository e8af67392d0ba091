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

// Steps start in order, and a transfer does not hold up the steps after it until wait(). Transfers
// between two ranks match in the order in which each planned them. The team, and the buffers and
// types that steps name, must outlive every run.
class Schedule : Pinned {
 public:
  using Buffer = datatype::Buffer;

  // The most transfers in flight; one more waits for the oldest.
  static constexpr std::size_t kWindow = 32;

  // Begins to plan the team's next collective. The schedule is new, or was cleared.
  void open(Team&);
  void clear();

  const Team& team() const { return *team_; }
  int rank() const { return team_->rank; }
  int size() const { return team_->size(); }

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
  void exchange(int to, const Buffer& data, int from, const Buffer& room) {
    send(to, data);
    receive(from, room);
    wait();
  }
  void copy(const Buffer& from, const Buffer& to);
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
  enum class Action : std::uint8_t { kSend, kReceive, kReceiveAtMost, kWait, kCopy, kCombine };

  struct Step {
    Action action;
    Side side;
    int rank;
    Buffer from;
    Buffer to;
    const std::byte* right = nullptr;
  };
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
  bool start_send(const Step&);
  bool start_receive(const Step&);
  engine::Request& track(const Step&);
  bool drain_to(std::size_t in_flight);
  void note(const Mismatch&);
  int tag(Side side) const { return tag_ + static_cast<int>(side); }

  Team* team_ = nullptr;
  int tag_ = 0;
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
    loan.schedule.open(team);
    plan(loan.schedule);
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
