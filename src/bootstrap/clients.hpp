// The ways to be part of a job, among which join() chooses.
#pragma once

#include "bootstrap/bootstrap.hpp"

namespace railmpi::bootstrap {

std::unique_ptr<Bootstrap> make_singleton(const Settings& settings);

// Null if another process is that rank already.
std::unique_ptr<Bootstrap> join_agent(EventLoop& loop, std::string_view ticket);

}  // namespace railmpi::bootstrap
