// Findings, as every subcommand prints them.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>

#include "fabric/findings/finding.hpp"

namespace railmpi::cli {

using Json = nlohmann::ordered_json;

// Safe for a terminal whatever the text in it. A negative `indent` gives one line.
std::string json_text(const Json& json, int indent = 2);

Json findings_json(std::span<const fabric::Finding> findings);
// One line each.
std::string findings_text(std::span<const fabric::Finding> findings);

// kFoundFault if one is an error.
int status_of(std::span<const fabric::Finding> findings);

}  // namespace railmpi::cli
