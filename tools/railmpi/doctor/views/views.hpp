// The forms in which the doctor shows what it found.
#pragma once

#include "railmpi/doctor/views/digest.hpp"

namespace railmpi::cli::doctor {

std::string as_text(const Checkup& checkup, const Digest& digest, bool coloured);
std::string as_json(const Checkup& checkup, const std::vector<Advice>& advice, bool healthy);
// One file, with no script and nothing to fetch.
std::string as_html(const Checkup& checkup, const Digest& digest);

// Every finding that there can be, as the last section of docs/troubleshooting.md.
std::string catalogue_as_markdown();

}  // namespace railmpi::cli::doctor
