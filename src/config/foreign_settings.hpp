// The variables of other MPIs, of UCX and of libfabric that mean what one of our settings does.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.hpp"

namespace railmpi {

// Open MPI's mpirun too hands `--mca NAME` to its ranks as such a variable.
inline constexpr std::string_view kMcaPrefix = "OMPI_MCA_";

struct ForeignSetting {
  std::string_view variable;
  std::string_view setting;
  // Gives nothing for a value that leaves the choice to the library.
  std::string (*translate)(std::string_view value);
};

std::span<const ForeignSetting> foreign_settings();

// Gives a variable's value, or nothing if it is unset.
using LookUp = std::function<std::string_view(const std::string& name)>;

// At most one for each setting. Its source is the variable, as NAME=VALUE.
std::vector<SettingChoice> foreign_choices(const LookUp& look_up);

}  // namespace railmpi
