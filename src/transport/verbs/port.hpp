// An open port. Until its first connection it costs only its mailbox.
#pragma once

#include "transport/verbs/data_path.hpp"
#include "transport/verbs/mailbox.hpp"

namespace railmpi::transport::verbs {

class Port : Pinned {
 public:
  using Handler = std::function<void(Port&, const Message&)>;

  Port(Device& device, const fabric::Port& description, MutableBytes frame_arena,
       Handler on_message);

  const Device& device() const { return device_; }
  const fabric::Port& description() const { return description_; }
  bool needs_grh() const { return (attributes_.flags & IBV_QPF_GRH_REQUIRED) != 0; }
  Mailbox& mailbox() { return mailbox_; }

  // Null until open_data_path().
  DataPath* data_path() const { return data_path_.get(); }
  DataPath& open_data_path();

 private:
  std::unique_ptr<DataPath> data_path_;
  Device& device_;
  fabric::Port description_;
  MutableBytes frame_arena_;
  ibv_port_attr attributes_{};
  Mailbox mailbox_;
};

}  // namespace railmpi::transport::verbs
