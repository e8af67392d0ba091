#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mpi/core/object.hpp"

namespace railmpi::mpi {

class Info final : public Object {
 public:
  static constexpr Species kSpecies{HandleKind::kInfo, ErrorClass::kInfo, "info object"};

  // MPI_MAX_INFO_VAL, in every ABI.
  static constexpr std::size_t kLongestValue = 1024;

  struct Entry {
    std::string key;
    std::string value;
  };

  Info() : Object(kSpecies) {}

  void set(std::string_view key, std::string_view value);

  // In the order in which the keys were first set.
  std::vector<Entry> entries;
};

Ref<Info> info_create();
Ref<Info> info_dup(const Info&);
void info_free(Info&);
void info_set(Info&, std::string_view key, std::string_view value);
void info_delete(Info&, std::string_view key);
std::optional<std::string_view> info_get(const Info&, std::string_view key);
std::optional<int> info_get_valuelen(const Info&, std::string_view key);
int info_get_nkeys(const Info&);
std::string_view info_get_nthkey(const Info&, int n);

}  // namespace railmpi::mpi
