// The config files of the host, the installation and the user: lines of `key = value`, with the
// settings' names as keys.
#pragma once

#include <string>
#include <vector>

#include "config/settings.hpp"

namespace railmpi {

struct ConfigFile {
  std::string path;
  SettingChoice::Layer layer;
  bool present = false;
};

// Where they are looked for, the weaker first.
std::vector<ConfigFile> config_files();

// What they say, in that order. Throws, naming the file and the line, if one is malformed.
std::vector<SettingChoice> read_config_files();

}  // namespace railmpi
