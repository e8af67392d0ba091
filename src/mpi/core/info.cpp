#include "mpi/core/info.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace railmpi::mpi {
namespace {

template <typename Entries>
auto position(Entries& entries, std::string_view key) {
  return std::find_if(entries.begin(), entries.end(),
                      [&](const Info::Entry& entry) { return entry.key == key; });
}

void refuse_predefined(const Info& info, std::string_view change) {
  if (info.predefined()) fail(ErrorClass::kInfo, "MPI_INFO_ENV cannot be {}", change);
}

}  // namespace

void Info::set(std::string_view key, std::string_view value) {
  if (const auto entry = position(entries, key); entry != entries.end()) {
    entry->value = value;
  } else {
    entries.push_back({std::string(key), std::string(value)});
  }
}

Ref<Info> info_create() { return make<Info>(); }

Ref<Info> info_dup(const Info& info) {
  Ref<Info> copy = make<Info>();
  copy->entries = info.entries;
  return copy;
}

void info_free(Info& info) {
  refuse_predefined(info, "freed");
  info.take_back();
}

void info_set(Info& info, std::string_view key, std::string_view value) {
  refuse_predefined(info, "changed");
  info.set(key, value);
}

void info_delete(Info& info, std::string_view key) {
  refuse_predefined(info, "changed");
  const auto entry = position(info.entries, key);
  if (entry == info.entries.end())
    fail(ErrorClass::kInfoNokey, "key {} is not set", in_quotes(key));
  info.entries.erase(entry);
}

std::optional<std::string_view> info_get(const Info& info, std::string_view key) {
  const auto entry = position(info.entries, key);
  if (entry == info.entries.end()) return std::nullopt;
  return entry->value;
}

std::optional<int> info_get_valuelen(const Info& info, std::string_view key) {
  const auto value = info_get(info, key);
  if (!value) return std::nullopt;
  return static_cast<int>(value->size());
}

int info_get_nkeys(const Info& info) { return static_cast<int>(info.entries.size()); }

std::string_view info_get_nthkey(const Info& info, int n) {
  if (n < 0 || n >= info_get_nkeys(info)) {
    fail(ErrorClass::kArg, "n is {}, but there are {} keys", n, info_get_nkeys(info));
  }
  return info.entries[n].key;
}

}  // namespace railmpi::mpi
