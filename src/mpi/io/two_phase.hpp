// Collective buffering: a few ranks, the aggregators, read or write for all, in large pieces.
//
// The file is cut into stripes, which are dealt to the aggregators in turn. In each round every
// aggregator serves one stripe, starting from the lowest that anyone still needs. Only the bytes
// that some rank gave are written, so holes need no lock and no read.
#pragma once

#include <optional>

#include "mpi/io/outcome.hpp"
#include "mpi/io/transfer.hpp"

namespace railmpi::mpi::file {

struct Striping {
  std::vector<int> aggregators;
  Count stripe_size = 0;
};

// Every rank's transfer ascends, and none reads past the end of the file. The rounds can go on
// after a failure of the file.
class TwoPhase : NonCopyable {
 public:
  // `first` is the lowest offset of any rank.
  TwoPhase(Striping, Offset first, const DiskAccess&, Storage&);

  // Until it is over, the caller runs a schedule, takes stock, and has the disk used if it is
  // needed.
  void plan(Schedule&);
  void take_stock();
  bool needs_disk() const;
  void use_disk();
  bool over() const;

 private:
  enum class Stage : std::uint8_t { kAnnounce, kDescribe, kMove };

  // What a rank tells each other one at the start of a round.
  struct Notice {
    Count runs = 0;
    // The sender's lowest offset after this round.
    Offset next = 0;
  };
  // What passes in a round between this rank and another, in one of their two roles.
  struct Parcel {
    std::vector<Run> runs;
    Buffer data;
    std::optional<datatype::Layout> layout;
  };

  void announce(Schedule&);
  void describe(Schedule&);
  void move(Schedule&);
  void cut_round(int own_rank);
  void lay_out(Parcel&);
  Run wanted() const;
  MutableBytes in_stripe(const Run&) const;
  void load();
  void store();

  Striping striping_;
  const DiskAccess& transfer_;
  Storage& storage_;
  Stage stage_ = Stage::kAnnounce;
  Offset lowest_;

  // As a client: the round's part of the transfer's data, and the parcels by aggregator.
  Run slice_;
  Bytes packed_;
  std::vector<Parcel> own_;
  std::vector<Notice> told_;
  // As an aggregator: its stripe in the file and in memory, and the parcels by client.
  Run stripe_;
  Mapping memory_;
  std::vector<Parcel> served_;
  std::vector<Notice> heard_;
};

}  // namespace railmpi::mpi::file
