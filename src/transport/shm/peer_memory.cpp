#include "transport/shm/peer_memory.hpp"

#include <sys/uio.h>

#include <cerrno>

#include "base/debug_log.hpp"

namespace railmpi::transport::shm {

template <typename Call>
bool PeerMemory::copy(Call call, MutableBytes local, std::uint64_t remote) {
  // One call moves 2 GiB at most.
  while (!local.empty()) {
    const iovec here{local.data(), local.size()};
    const iovec there{std::bit_cast<void*>(remote), local.size()};
    const ssize_t moved = call(inbox_->owner.process, &here, 1, &there, 1, 0);
    if (moved <= 0) {
      // A fault concerns this buffer alone, such as a device's memory.
      if (errno != EFAULT) state_ = State::kRefused;
      return false;
    }
    local = local.subspan(static_cast<std::size_t>(moved));
    remote += static_cast<std::size_t>(moved);
  }
  return true;
}

bool PeerMemory::usable() {
  if (state_ == State::kUntried) {
    std::uint64_t found = 0;
    const bool proven = copy(process_vm_readv, std::as_writable_bytes(std::span(&found, 1)),
                             inbox_->owner.proof_address) &&
                        found == inbox_->owner.proof;
    state_ = proven ? State::kWorking : State::kRefused;
    RAILMPI_LOG(kMemory, "single copy from process {} {}", inbox_->owner.process,
                proven ? "works" : "is refused");
  }
  return state_ == State::kWorking;
}

bool PeerMemory::read(std::uint64_t from, MutableBytes into) {
  return usable() && copy(process_vm_readv, into, from);
}

bool PeerMemory::write(ByteView from, std::uint64_t into) {
  return usable() &&
         copy(process_vm_writev, {const_cast<std::byte*>(from.data()), from.size()}, into);
}

}  // namespace railmpi::transport::shm
