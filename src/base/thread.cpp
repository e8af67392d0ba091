#include "base/thread.hpp"

#include <pthread.h>

#include <csignal>

#include "base/pinned.hpp"

namespace railmpi {
namespace {

class BlockedSignals : Pinned {
 public:
  BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

std::thread start_background_thread(const char* name, std::function<void()> body) {
  const BlockedSignals inherited_by_the_thread;
  return std::thread([name, body = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    body();
  });
}

}  // namespace railmpi
