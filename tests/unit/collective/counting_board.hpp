// A Board that counts what each member fetches from the others.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "collective/node/board.hpp"

namespace railmpi::collective {

// The cost of one collective on a host. In a step a rank fetches up to kLinesInStep cache lines at
// once, and what it posts can be fetched from the next step on. A line crosses into a domain once,
// however many ranks read it there.
class Ledger {
 public:
  static constexpr std::size_t kLinesInStep = 8;

  explicit Ledger(std::vector<Place> places) : places_(std::move(places)), clocks_(places_.size()) {}

  std::size_t steps() const { return round_up(std::ranges::max(clocks_), kLinesInStep) / kLinesInStep; }
  std::size_t lines_between_domains() const { return between_domains_.size(); }
  std::size_t lines_between_packages() const { return between_packages_.size(); }

  struct Post {
    int writer = 0;
    std::uint64_t pass = 0;
    std::uint64_t index = 0;

    auto operator<=>(const Post&) const = default;
  };

  void note_post(const Post& post) { ready_[post] = round_up(clocks_[post.writer], kLinesInStep); }
  // `line` is an address divided by the size of a line, or zero for a flag that stands alone.
  void note_fetch(int reader, const Post& post, std::uintptr_t line) {
    if (reader == post.writer || !by_ranks_.emplace(post, line, reader).second) return;
    clocks_[reader] = std::max(clocks_[reader], ready_.at(post)) + 1;
    const Place& from = places_[post.writer];
    const Place& to = places_[reader];
    if (from.numa != to.numa) between_domains_.emplace(post, line, to.numa);
    if (from.package != to.package) between_packages_.emplace(post, line, to.package);
  }

 private:
  using Fetches = std::set<std::tuple<Post, std::uintptr_t, int>>;

  std::vector<Place> places_;
  // In lines.
  std::vector<std::size_t> clocks_;
  std::map<Post, std::size_t> ready_;
  Fetches by_ranks_;
  Fetches between_domains_;
  Fetches between_packages_;
};

// Without a ledger it only passes the calls on.
class CountingBoard {
 public:
  CountingBoard(Board& board, Ledger* ledger) : board_(board), ledger_(ledger) {}

  int own() const { return board_.own(); }
  void acknowledge(std::uint64_t index) { board_.acknowledge(index); }
  void end_pass() { board_.end_pass(); }
  bool reserve(std::uint64_t index, Piece& piece) { return board_.reserve(index, piece); }
  void post(std::uint64_t index, const Piece& piece, Members readers) {
    if (ledger_ != nullptr) ledger_->note_post({own(), board_.pass(), index});
    board_.post(index, piece, readers);
  }
  bool find(int member, std::uint64_t index, Piece& piece) {
    if (!board_.find(member, index, piece)) return false;
    if (ledger_ == nullptr) return true;
    const Ledger::Post& post = found_[piece.data] = {member, board_.pass(), index};
    ledger_->note_fetch(own(), post, Board::is_short(piece) ? line_of(piece.data) : 0);
    return true;
  }
  const std::byte* read(const Piece& piece, std::size_t offset, std::size_t size) {
    const std::byte* data = Board::read(piece, offset, size);
    if (const auto post = found_.find(piece.data); post != found_.end() && size != 0) {
      for (std::uintptr_t line = line_of(data); line <= line_of(data + size - 1); ++line)
        ledger_->note_fetch(own(), post->second, line);
    }
    return data;
  }

 private:
  static std::uintptr_t line_of(const std::byte* byte) {
    return reinterpret_cast<std::uintptr_t>(byte) / kCacheLine;
  }

  Board& board_;
  Ledger* ledger_;
  std::map<const std::byte*, Ledger::Post> found_;
};

}  // namespace railmpi::collective
