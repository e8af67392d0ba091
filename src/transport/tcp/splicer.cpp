#include "transport/tcp/splicer.hpp"

#include <fcntl.h>
#include <sys/uio.h>

#include <cerrno>

#include "base/thread.hpp"

namespace railmpi::transport::tcp {
namespace {

// splice() has no MSG_NOSIGNAL, and may raise SIGPIPE even when it has taken some bytes.
void swallow_sigpipe() {
  const int reason = errno;
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  const timespec at_once{};
  sigtimedwait(&signals, nullptr, &at_once);
  errno = reason;
}

}  // namespace

ssize_t Splicer::send(int socket, ByteView bytes) {
  const BlockedSignals blocked;
  socket_ = socket;
  ssize_t sent = 0;
  while (sent < std::ssize(bytes) && (staged_ != 0 || stage(bytes.subspan(sent)))) {
    const unsigned more = sent + staged_ < bytes.size() ? SPLICE_F_MORE : 0;
    const ssize_t taken =
        splice(pipe_->read_end.get(), nullptr, socket, nullptr, staged_, SPLICE_F_NONBLOCK | more);
    if (taken > 0) {
      sent += taken;
      staged_ -= taken;
    }
    if (staged_ == 0) continue;
    swallow_sigpipe();
    if (taken >= 0 || errno == EAGAIN || errno == EINTR) break;
    // A copy either works, or meets the socket's failure again.
    const bool is_refusal = errno == EPERM || errno == ENOSYS || errno == EINVAL;
    if (!is_refusal) return -1;
    forget(socket);
    works_ = false;
    break;
  }
  return sent;
}

// Containers often forbid vmsplice(), and descriptors may have run out.
bool Splicer::stage(ByteView bytes) {
  ssize_t staged = -1;
  try {
    if (!pipe_) pipe_.emplace();
    const iovec range{const_cast<std::byte*>(bytes.data()), bytes.size()};
    staged = vmsplice(pipe_->write_end.get(), &range, 1, SPLICE_F_NONBLOCK);
  } catch (const Error&) {
    pipe_.reset();
  }
  works_ = staged > 0;
  staged_ = works_ ? staged : 0;
  return works_;
}

void Splicer::forget(int socket) {
  if (socket != socket_ || staged_ == 0) return;
  pipe_.reset();
  staged_ = 0;
}

}  // namespace railmpi::transport::tcp
