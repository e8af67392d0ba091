#pragma once

#include <filesystem>

namespace railmpi {

// The folder with bin and lib in it that holds this code, wherever it has been moved. It is empty
// if that cannot be told.
std::filesystem::path installation_prefix();

}  // namespace railmpi
