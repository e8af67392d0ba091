// A way to put questions to the subnet administrator.
#pragma once

#include <memory>

#include "base/event_loop.hpp"
#include "fabric/path_records/record.hpp"

namespace railmpi::fabric::paths {

// For so long a late answer is still taken.
inline constexpr std::chrono::seconds kAnswerWindow{10};

struct Query {
  Key key;
  Instant asked_at;
  // The cache's at that time.
  std::uint64_t generation = 0;
};

class Administrator : NonCopyable {
 public:
  // Called from the event loop, and only for a sound and final reply. It must not destroy the
  // Administrator.
  using OnReply = std::function<void(const Query&, const Reply&)>;

  virtual ~Administrator() = default;

  // Neither waits nor throws: a query that cannot be sent is as good as lost.
  virtual void ask(const Query& query) = 0;
};

// Throws, naming the cause, if there is no way. `source` outlives the result, and may change.
using OpenAdministrator = std::function<std::unique_ptr<Administrator>(
    EventLoop& loop, const Source& source, Administrator::OnReply on_reply)>;

// With libibumad, whose device is by default only root's.
std::unique_ptr<Administrator> open_umad_administrator(EventLoop& loop, const Source& source,
                                                       Administrator::OnReply on_reply);

// That way if it is permitted, and otherwise through RDMA CM, which needs no IPoIB for it.
std::unique_ptr<Administrator> open_administrator(EventLoop& loop, const Source& source,
                                                  Administrator::OnReply on_reply);

}  // namespace railmpi::fabric::paths
