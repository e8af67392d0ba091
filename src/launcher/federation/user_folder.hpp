// ~/.railmpi, through which a user's mpiexec commands on different hosts trust and find each other.
// Only the user can read it, and a cluster's hosts share it.
#pragma once

#include <optional>
#include <string>

#include "base/identity.hpp"

namespace railmpi::launcher {

// What a link proves. On one host the kernel has vouched for the user, so no key is needed. For
// other hosts one is made if there is none. Throws an MPI_ERR_PORT if it cannot be had, or is not
// private.
Secret secret_of_user(bool same_host);

// A note says who has published a service. Without the folder there are none.
void write_service_note(std::string_view service, std::string_view note);
std::optional<std::string> read_service_note(std::string_view service);
// Unless another has taken its place.
void remove_service_note(std::string_view service, std::string_view note);

}  // namespace railmpi::launcher
