#pragma once

#include <list>
#include <optional>
#include <utility>

#include "base/bytes.hpp"
#include "engine/request.hpp"

namespace railmpi::mpi {

// What the program attached for buffered sends.
struct Attachment {
  void* address = nullptr;
  std::size_t size = 0;
  // MPI_BUFFER_AUTOMATIC: there is no limit.
  bool automatic = false;
};

// Holds the messages of buffered sends until they have left. The attachment only limits their
// total size: the copies are on the heap, so no message is ever refused for want of a gap.
class SendBuffer {
 public:
  void attach(const Attachment&);
  Attachment detach();
  void flush();
  void send(engine::PeerId to, const engine::Envelope&, const datatype::Buffer& data);

 private:
  struct Copy {
    Bytes bytes;
    engine::Request request;
  };

  bool has_room(std::size_t size) const;
  void drop_sent_copies();

  std::optional<Attachment> attachment_;
  std::list<Copy> copies_;
  std::size_t used_ = 0;
  // Sent copies are looked for when there are this many, so that the cost per send is constant.
  std::size_t next_sweep_ = 0;
};

void buffer_attach(const Attachment&);
// The attachment and its size.
std::pair<Attachment, std::int64_t> buffer_detach();
void buffer_flush();

}  // namespace railmpi::mpi
