// How an IP address of one host reaches one of another. RoCE and TCP both ask this.
#pragma once

#include <vector>

#include "fabric/inventory/inventory.hpp"

namespace railmpi::fabric {

// One address of a host, on an interface that is up. It points into the inventory.
struct Attachment {
  const Inventory* host = nullptr;
  const Interface* interface = nullptr;
  Cidr cidr;
};

// Best first.
enum class Reach { kSubnet, kRouted, kLinkLocal, kNone };

// kRouted needs a way out through the address's own interface, at both ends.
Reach reach_between(const Attachment& a, const Attachment& b);

std::vector<Attachment> attachments_of(const Inventory& host);
bool has_address(const Inventory& host, const Address& address);

bool is_same_host(const Inventory& a, const Inventory& b);
bool share_network_stack(const Inventory& a, const Inventory& b);

}  // namespace railmpi::fabric
