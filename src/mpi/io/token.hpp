// The right to access a file in atomic mode, where the file system's locks do not reach every rank.
#pragma once

#include <list>

#include "mpi/io/keeper.hpp"

namespace railmpi::mpi::file {

class Token final : public Keeper {
 public:
  // Ranks get it in the order in which they ask.
  class Held : railmpi::NonCopyable {
   public:
    explicit Held(Token& token) : token_(token) { token_.ask(kWanted); }
    ~Held() { token_.tell(kGivenBack); }

   private:
    Token& token_;
  };

  explicit Token(Comm& comm) : Keeper(comm, Subject::kToken) {}

 private:
  static constexpr Offset kWanted = 1;
  static constexpr Offset kGivenBack = 0;

  std::optional<Answer> consider(int rank, Offset question) override {
    if (question == kWanted) {
      line_.push_back(rank);
      if (line_.size() > 1) return {};
    } else {
      line_.pop_front();
      if (line_.empty()) return {};
    }
    return Answer{line_.front(), 0};
  }

  // The first has the token.
  std::list<int> line_;
};

}  // namespace railmpi::mpi::file
