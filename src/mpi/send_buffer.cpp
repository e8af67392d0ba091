#include "mpi/send_buffer.hpp"

#include "mpi/runtime.hpp"

namespace railmpi::mpi {

void SendBuffer::attach(const Attachment& attachment) {
  if (attachment_) {
    fail(ErrorClass::kBuffer, "a buffer of {} bytes is already attached", attachment_->size);
  }
  attachment_ = attachment;
}

Attachment SendBuffer::detach() {
  flush();
  return std::exchange(attachment_, std::nullopt).value_or(Attachment{});
}

void SendBuffer::flush() {
  const EngineAccess engine;
  for (const Copy& copy : copies_) engine->wait(copy.request);
  drop_sent_copies();
}

void SendBuffer::send(engine::PeerId to, const engine::Envelope& envelope,
                      const datatype::Buffer& data) {
  if (!attachment_) fail(ErrorClass::kBuffer, "no buffer is attached for {} bytes", data.size);
  const EngineAccess engine;
  if (copies_.size() >= next_sweep_) drop_sent_copies();
  for (bool moving = true; !has_room(data.size);) {
    if (!moving) {
      fail(ErrorClass::kBuffer, "{} bytes do not fit the attached buffer, which has {} of {} free",
           data.size, attachment_->size - used_, attachment_->size);
    }
    moving = engine->progress();
    drop_sent_copies();
  }
  if (engine->try_send(to, envelope, data)) return;

  Bytes bytes(data.size);
  data.pack(0, bytes);
  Copy& copy = copies_.emplace_back();
  copy.bytes = std::move(bytes);
  used_ += data.size;
  engine->send(copy.request, to, envelope, datatype::Buffer::of(copy.bytes));
}

bool SendBuffer::has_room(std::size_t size) const {
  return attachment_ && (attachment_->automatic || size <= attachment_->size - used_);
}

void SendBuffer::drop_sent_copies() {
  copies_.remove_if([&](const Copy& copy) {
    if (copy.request.done()) used_ -= copy.bytes.size();
    return copy.request.done();
  });
  next_sweep_ = 2 * copies_.size();
}

void buffer_attach(const Attachment& attachment) { runtime->send_buffer.attach(attachment); }

std::pair<Attachment, std::int64_t> buffer_detach() {
  const Attachment attachment = runtime->send_buffer.detach();
  return {attachment, attachment.size};
}

void buffer_flush() { runtime->send_buffer.flush(); }

}  // namespace railmpi::mpi
