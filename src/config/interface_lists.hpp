// Whether a list such as that of --tcp-interface allows an address.
#pragma once

#include <algorithm>
#include <span>

#include "config/path_choices.hpp"

namespace railmpi {

inline bool list_admits(std::span<const InterfaceChoice> list, std::string_view interface,
                        const Address& address) {
  const auto names_it = [&](const InterfaceChoice& choice) {
    return choice.subnet ? choice.subnet->contains(address) : choice.name == interface;
  };
  return list.empty() || std::ranges::any_of(list, names_it) != list.front().is_excluded;
}

}  // namespace railmpi
