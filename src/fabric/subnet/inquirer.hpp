// Puts single questions to the nodes of a subnet, with libibmad. It never sets anything.
#pragma once

#include <infiniband/mad.h>

#include "base/handles.hpp"
#include "fabric/subnet/local_port.hpp"
#include "fabric/subnet/subnet.hpp"

namespace railmpi::fabric {

inline constexpr unsigned kQuestionTimeoutMs = 250;
inline constexpr unsigned kQuestionTries = 3;

// The payload of a subnet management packet.
class Attribute {
 public:
  Attribute() = default;
  explicit Attribute(const std::uint8_t* bytes);

  unsigned get(MAD_FIELDS field) const { return mad_get_field(data(), 0, field); }
  std::uint64_t get_wide(MAD_FIELDS field) const { return mad_get_field64(data(), 0, field); }
  std::string text() const;
  // libibmad's readers take no pointer to const.
  std::uint8_t* data() const { return bytes_.data(); }

 private:
  mutable std::array<std::uint8_t, IB_SMP_DATA_SIZE> bytes_{};
};

// A node without its description and its ports.
Node node_from(const Attribute& node_info);
// A switch keeps LID and capabilities in its port 0, which is then `owner_info`; a host's port is
// its own owner. `vendor_info` is Mellanox's extension, which alone tells FDR10 from QDR.
NodePort port_from(std::uint64_t guid, const Attribute& port_info, const Attribute& owner_info,
                   const Attribute& vendor_info = {});

// The way from this host to a node, port by port, which works before any LID is assigned.
using DirectedRoute = ib_portid_t;
// Nothing if the route is as long as one can be.
std::optional<DirectedRoute> extended(DirectedRoute route, int port);

class Inquirer {
 public:
  // Throws OutOfReach.
  explicit Inquirer(const LocalPort& port);

  std::optional<Attribute> ask(DirectedRoute route, unsigned attribute, int port = 0) const;
  std::optional<ErrorCounts> read_errors(std::uint16_t lid, int port) const;

 private:
  Owned<ibmad_port, mad_rpc_close_port> port_;
};

}  // namespace railmpi::fabric
