// A user's caches on this host: one file for each source GID, in a folder of the user's own.
#pragma once

#include <vector>

#include "base/address.hpp"

namespace railmpi::fabric::paths {

std::string cache_path(const std::string& parent, const Address& source);

// Those for which there is a file. It makes nothing.
std::vector<Address> cached_sources(const std::string& parent);

}  // namespace railmpi::fabric::paths
