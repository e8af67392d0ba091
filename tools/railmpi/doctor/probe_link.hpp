// The doctor's line to one host's probe. Each has an mpiexec of its own, so that a host which is
// down or hangs ends nobody else's.
#pragma once

#include <sys/types.h>

#include "launcher/frames.hpp"
#include "launcher/hosts/hosts.hpp"
#include "launcher/stream.hpp"
#include "railmpi/doctor/protocol.hpp"

namespace railmpi::cli::doctor {

struct Launching {
  // For mpiexec.
  std::vector<std::string> options;
  // For a login, or an answer.
  std::chrono::seconds patience{};
  // What a trial may spend on its path record.
  Duration path_timeout{};
};

class ProbeLink : NonCopyable {
 public:
  struct Listener {
    // May throw, which loses the host.
    std::function<void(Step, ByteView answer)> on_answer;
    // The last call.
    std::function<void(const std::string& cause)> on_loss;
  };

  ProbeLink(EventLoop& loop, const launcher::Host& host, const Launching& launching,
            Listener listener);
  // Waits for mpiexec, which sees to it that nothing is left on the host.
  ~ProbeLink();

  // The answer to a kMeasure is no longer awaited once another order follows it.
  void order(Step step, ByteView contents = {});
  // Lets the probe end.
  void dismiss();

 private:
  void receive(ByteView chunk);
  void keep_complaint(ByteView chunk);
  void lose(const std::string& cause);

  std::chrono::seconds patience_;
  Duration longest_trial_;
  Listener listener_;
  pid_t process_ = 0;
  std::optional<launcher::Outlet> orders_;
  std::optional<launcher::Inlet> answers_;
  std::optional<launcher::Inlet> complaints_;
  launcher::FrameReader frames_;
  std::optional<Step> awaited_;
  std::string complaints_text_;
  Timer deadline_;
};

}  // namespace railmpi::cli::doctor
