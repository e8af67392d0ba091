// The collectives among the members of a board. Ranks are the members' numbers.
#pragma once

#include <optional>

#include "collective/blocks.hpp"
#include "collective/node/pass.hpp"
#include "collective/schedule/scratch.hpp"

namespace railmpi::collective {

// Each function plans one pass.
class BoardPlanner {
 public:
  // A reduction whose elements are larger goes by messages.
  static constexpr std::size_t kLargestUnit = kKiB;

  BoardPlanner(Pass& pass, const Board& board, const Tunables& tunables, Scratch& scratch,
               const datatype::Reduction& reduction)
      : pass_(pass), board_(board), tunables_(tunables), scratch_(scratch), reduction_(reduction) {}

  // reductions.cpp. Their buffers are contiguous, and `in` may be `out`.
  void barrier();
  // The first half of a barrier.
  void report_to(int root);
  void reduce(const Buffer& in, const Buffer& out, int root);
  void allreduce(const Buffer& in, const Buffer& out);
  // `shares` divides `in`, which `out` does not overlap.
  void reduce_scatter(const Buffer& in, const Buffer& out, const Blocks& shares);

  // transfers.cpp. An absent buffer stands for MPI_IN_PLACE. `equal` is for all but the v forms.
  void broadcast(const Buffer& data, int root);
  void gather(const std::optional<Buffer>& send, const Blocks& receive, int root, bool equal);
  void scatter(const Blocks& send, const std::optional<Buffer>& receive, int root, bool equal);
  void allgather(const Buffer& own, const Blocks& receive);
  void alltoall(const Blocks& send, const Blocks& receive);

 private:
  // A reduction that is being planned.
  struct Ascent {
    const Tree& tree;
    const Buffer& in;
    Pace pace;
    bool is_sliced;
    bool is_one_step;

    Pace after(int hops) const { return pace.after(is_one_step ? 0 : hops); }
  };

  // Whether the ranks that post only post, pass on what they have read, or read as much in turn.
  enum class Flow : std::uint8_t { kOneWay, kRelayed, kExchange };

  Ascent begin_ascent(const Tree&, const Buffer& in, Flow, bool is_sliced = false, int spared = -1);
  void ascend(const Ascent&, Members top_readers, Range own_window = {});
  Move& combine(const Ascent&, const Tree::Node&);
  void reduce_in_slices(const Buffer& in, const Buffer& out, Range window, int root = -1);
  void reduce_whole(const Tree&, const Buffer& in, const Buffer& out, int root);
  void allreduce_whole(const Tree&, const Buffer& in, const Buffer& out);
  bool shares_arithmetic(std::size_t size) const;

  bool packs_blocks(std::size_t block) const;
  // With `by_domains` the blocks are packed no higher than a NUMA domain.
  void gather_below_top(const Buffer& own, Members top_readers, bool by_domains);
  bool transposes(std::size_t block) const;
  void transpose(const Blocks& send, const Blocks& receive);

  // So that `streams` of them fit the board, with their readers up to `lag` rounds behind.
  [[gnu::always_inline]] Pace pace_of(std::size_t total, Flow flow, int streams = 1, int lag = 0,
                                      std::size_t grain = Board::kApart) const {
    // Any board has room for so short a piece for each member.
    if (total <= Board::kApart) return {total, Board::kApart};
    return pace_of_long(total, flow, streams, lag, grain);
  }
  Pace pace_of_long(std::size_t total, Flow, int streams, int lag, std::size_t grain) const;
  bool is_one_other(Members readers) const {
    const auto own = static_cast<std::size_t>(readers.size() <= 2 && (readers.front() == board_.own() || readers.back() == board_.own()));
    return readers.size() - own == 1;
  }
  [[gnu::always_inline]] Move& signal(const Buffer& data, Pace pace, int phase, Members readers,
                                      std::size_t copies) {
    Move& move = pass_.add(Move::Kind::kSignal, pace);
    move.from = data;
    move.gives = is_one_other(readers);
    pass_.post(move, phase, readers, copies);
    return move;
  }
  [[gnu::always_inline]] Move& await(int member, int phase, const Buffer& room, int lag = 0) {
    Move& move = pass_.add(Move::Kind::kAwait, {room.size, 0, lag});
    move.member = member;
    move.phase = phase;
    move.to = room;
    move.window = {0, room.size};
    return move;
  }
  // Of a stream of `total` bytes, only what fills `room` from `start` on.
  void await_part(int member, int phase, const Buffer& room, std::size_t start, std::size_t total,
                  int lag = 0) {
    Move& move = await(member, phase, room, lag);
    move.pace.total = total;
    move.window = {start, start + room.size};
  }
  void copy(const Buffer& from, const Buffer& to, std::size_t piece, int lag = 0);
  // The top's children's leaders, or only the first.
  Members finishers(const Tree& tree) const {
    return tree.leaders_below(tree.top()).first(tree.exchanges_at_top() ? tree.top().children : 1);
  }
  // The node whose leader tells this rank what the finishers have found.
  static const Tree::Node& following(const Tree& tree) {
    return tree.exchanges_at_top() ? *tree.path().rbegin()[1] : tree.top();
  }

  Pass& pass_;
  const Board& board_;
  const Tunables& tunables_;
  Scratch& scratch_;
  const datatype::Reduction& reduction_;
};

}  // namespace railmpi::collective
