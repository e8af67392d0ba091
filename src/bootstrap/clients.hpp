// The ways to be part of a job, among which join() chooses.
#pragma once

#include "bootstrap/bootstrap.hpp"
#include "bootstrap/pmi/pmi.hpp"

namespace railmpi::bootstrap {

std::unique_ptr<Bootstrap> make_singleton(EventLoop& loop, const Settings& settings);

// Null if another process is that rank already.
std::unique_ptr<Bootstrap> join_agent(EventLoop& loop, std::string_view ticket,
                                      const Settings& settings, Use use);

std::unique_ptr<Bootstrap> join_pmi(EventLoop& loop, std::unique_ptr<Pmi> pmi,
                                    const Settings& settings);

}  // namespace railmpi::bootstrap
