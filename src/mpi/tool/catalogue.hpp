// What MPI_T shows: the settings and tunables as control variables, and the report's counters as
// performance variables.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.hpp"

namespace railmpi::mpi::tool {

// MPI_T's calls return codes of their own, and call no error handler.
enum class Refusal : std::uint8_t {
  kNotInitialized,
  kInvalid,
  kInvalidIndex,
  kInvalidSession,
  kInvalidHandle,
  kInvalidName,
  kSetNotNow,
  kSetNever,
};

class Refused : public std::exception {
 public:
  explicit Refused(Refusal refusal) : refusal(refusal) {}

  Refusal refusal;
};

// An item's value is its index.
struct Enumeration {
  std::string name;
  std::vector<std::string> items;
};

// A setting, under the name of its environment variable. Its value is an item of `choices` if there
// are any, and else the text that the variable would have.
struct Control {
  // The room that any text needs, with its terminating null.
  static constexpr int kTextRoom = 4096;

  std::string name;
  std::string description;
  const Setting* setting;
  Enumeration choices;
  bool writable;
  // If this is set, the control is one value within the setting, under its own name.
  const Tunable* tunable = nullptr;

  bool enumerated() const { return !choices.items.empty(); }
  std::string text() const;
  int choice() const;
  void set_text(std::string_view) const;
  void set_choice(int) const;
};

struct Counter {
  enum class Unit : std::uint8_t { kBytes, kMessages };

  std::string name;
  std::string description;
  Unit unit;
  // Since the process started.
  std::function<std::uint64_t()> total;
};

struct Category {
  std::string name;
  std::string description;
  std::vector<int> controls{};
  std::vector<int> counters{};
};

struct Catalogue {
  std::vector<Control> controls;
  std::vector<Counter> counters;
  std::vector<Category> categories;
};

// It never changes once it has been asked for.
const Catalogue& catalogue();

template <typename Entry>
const Entry& entry_at(const std::vector<Entry>& entries, int index) {
  if (index < 0 || index >= std::ssize(entries)) throw Refused(Refusal::kInvalidIndex);
  return entries[index];
}

template <typename Entry>
int index_named(const std::vector<Entry>& entries, std::string_view name) {
  for (int index = 0; index < std::ssize(entries); ++index) {
    if (entries[index].name == name) return index;
  }
  throw Refused(Refusal::kInvalidName);
}

}  // namespace railmpi::mpi::tool
