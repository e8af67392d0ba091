// A Board that counts what each member fetches from the others.
#pragma once

#include <map>

#include "collective/node/board.hpp"

namespace railmpi::collective {

// The cost of one collective on a host, by two clocks. By the first, a rank looks at up to
// kPostsInStep posts in a step, and what it posts can be seen from the next step on. By the second,
// it fetches one cache line after another. A line crosses into a NUMA domain or a package once,
// however many ranks read it there.
class Ledger {
 public:
  static constexpr std::size_t kPostsInStep = 8;

  struct Cost {
    // On the critical path.
    std::size_t steps = 0;
    std::size_t lines = 0;
    std::size_t lines_between_domains = 0;
    std::size_t lines_between_packages = 0;
  };

  struct Clocks {
    std::size_t posts = 0;
    std::size_t lines = 0;
  };

  struct Post {
    int writer = 0;
    Clocks ready;
    // The lines that each has fetched, counted from the flag's.
    std::map<int, std::vector<bool>> ranks{}, domains{}, packages{};
  };

  explicit Ledger(std::vector<Place> places)
      : places_(std::move(places)), clocks_(places_.size()) {}

  const Cost& cost() const { return cost_; }
  Post& post(int writer, std::uint64_t index) { return posts_.at({writer, index}); }
  void note_post(int writer, std::uint64_t index) {
    const Clocks& now = clocks_[writer];
    posts_[{writer, index}] = {writer, {round_up(now.posts, kPostsInStep), now.lines}};
  }
  void note_fetch(int reader, Post& post, std::size_t first, std::size_t last) {
    const auto new_to = [&](std::vector<bool>& fetched) {
      if (fetched.size() <= last) fetched.resize(last + 1);
      std::size_t added = 0;
      for (std::size_t line = first; line <= last; fetched[line++] = true)
        added += fetched[line] ? 0 : 1;
      return added;
    };
    if (reader == post.writer) return;
    Clocks& now = clocks_[reader];
    if (!post.ranks.contains(reader)) now.posts = std::max(now.posts, post.ready.posts) + 1;
    now.lines = std::max(now.lines, post.ready.lines) + new_to(post.ranks[reader]);
    cost_.steps = std::max(cost_.steps, round_up(now.posts, kPostsInStep) / kPostsInStep);
    cost_.lines = std::max(cost_.lines, now.lines);
    const Place& from = places_[post.writer];
    const Place& to = places_[reader];
    if (from.numa != to.numa) cost_.lines_between_domains += new_to(post.domains[to.numa]);
    if (from.package != to.package)
      cost_.lines_between_packages += new_to(post.packages[to.package]);
  }

 private:
  std::vector<Place> places_;
  std::vector<Clocks> clocks_;
  std::map<std::pair<int, std::uint64_t>, Post> posts_;
  Cost cost_;
};

// Without a ledger it only passes the calls on.
class CountingBoard {
 public:
  CountingBoard(Board& board, Ledger* ledger) : board_(board), ledger_(ledger) {}

  int own() const { return board_.own(); }
  void acknowledge(std::uint64_t index) { board_.acknowledge(index); }
  void end_pass() { board_.end_pass(); }
  bool reserve(std::uint64_t index, Piece& piece, int taker) {
    return board_.reserve(index, piece, taker);
  }
  void post(std::uint64_t index, const Piece& piece, Members readers) {
    if (ledger_ != nullptr) ledger_->note_post(own(), index);
    board_.post(index, piece, readers);
  }
  bool find(int member, std::uint64_t index, Piece& piece) {
    if (!board_.find(member, index, piece)) return false;
    if (ledger_ == nullptr) return true;
    Ledger::Post& post = ledger_->post(member, index);
    // An empty piece has the address of the next.
    if (piece.size != 0) found_[piece.data] = &post;
    ledger_->note_fetch(own(), post, 0, 0);
    return true;
  }
  const std::byte* read(const Piece& piece, std::size_t offset, std::size_t size) {
    const std::byte* data = Board::read(piece, offset, size);
    if (const auto post = found_.find(piece.data); post != found_.end() && size != 0) {
      const std::size_t flag = line_of(piece.data) - (Board::is_short(piece) ? 0 : 1);
      ledger_->note_fetch(own(), *post->second, line_of(data) - flag,
                          line_of(data + size - 1) - flag);
    }
    return data;
  }

 private:
  static std::size_t line_of(const std::byte* byte) {
    return reinterpret_cast<std::uintptr_t>(byte) / kCacheLine;
  }

  Board& board_;
  Ledger* ledger_;
  std::map<const std::byte*, Ledger::Post*> found_;
};

}  // namespace railmpi::collective
