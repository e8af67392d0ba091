#include "transport/verbs/port.hpp"

namespace railmpi::transport::verbs {

Port::Port(Device& device, const fabric::Port& description, MutableBytes frame_arena,
           Handler on_message)
    : device_(device),
      description_(description),
      frame_arena_(frame_arena),
      mailbox_(device, description,
               [this, on_message = std::move(on_message)](const Message& message) {
                 on_message(*this, message);
               }) {
  check(ibv_query_port(&device.context(), description.number, &attributes_), "query the port");
}

DataPath& Port::open_data_path() {
  if (!data_path_) {
    data_path_ = std::make_unique<DataPath>(device_, description_.number, attributes_.max_msg_sz,
                                            frame_arena_);
  }
  return *data_path_;
}

}  // namespace railmpi::transport::verbs
