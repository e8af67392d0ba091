#include "mpi/io/hints.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

#include "base/text.hpp"

namespace railmpi::mpi::file {
namespace {

constexpr Count kLargestBuffer = 1024 * kMiB;

std::string_view value_in(const Info* given, std::string_view key) {
  return given != nullptr ? trim(info_get(*given, key).value_or("")) : "";
}

std::optional<Count> number_in(const Info* given, std::string_view key, Count most) {
  const auto number = parse_integer(value_in(given, key), 1, std::numeric_limits<Count>::max());
  return number ? std::optional(std::min(*number, most)) : std::nullopt;
}

constexpr std::string_view kBufferingNames[] = {"automatic", "enable", "disable"};

void read_choice(const Info* given, std::string_view key, Buffering& buffering) {
  const auto* const found = std::ranges::find(kBufferingNames, value_in(given, key));
  if (found != std::end(kBufferingNames))
    buffering = static_cast<Buffering>(found - kBufferingNames);
}

std::string name_of(Buffering buffering) {
  return std::string(kBufferingNames[static_cast<int>(buffering)]);
}

}  // namespace

void Hints::read(const Info* given, int ranks) {
  const std::string_view buffering = value_in(given, "collective_buffering");
  if (buffering == "true" || buffering == "false") collective_buffering = buffering == "true";
  buffer_size = number_in(given, "cb_buffer_size", kLargestBuffer).value_or(buffer_size);
  aggregators = static_cast<int>(number_in(given, "cb_nodes", ranks).value_or(aggregators));
  read_choice(given, "romio_cb_read", read_buffering);
  read_choice(given, "romio_cb_write", write_buffering);
}

void Hints::write(Info& info) const {
  info.set("collective_buffering", collective_buffering ? "true" : "false");
  info.set("cb_buffer_size", std::to_string(buffer_size));
  info.set("cb_nodes", std::to_string(aggregators));
  info.set("romio_cb_read", name_of(read_buffering));
  info.set("romio_cb_write", name_of(write_buffering));
  if (striping.unit != 0) info.set("striping_unit", std::to_string(striping.unit));
  if (striping.factor != 0) info.set("striping_factor", std::to_string(striping.factor));
  info.set("mpi_memory_alloc_kinds", "mpi,system");
}

mode_t permissions_in(const Info* given) {
  const std::string_view text = value_in(given, "file_perm");
  mode_t permissions = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), permissions, 8);
  return error == std::errc() && end == text.end() && permissions <= 0777 ? permissions : 0666;
}

Striping striping_in(const Info* given) {
  const Count factor =
      value_in(given, "striping_factor") == "-1"
          ? Striping::kAllDevices
          : number_in(given, "striping_factor", Striping::kMostDevices).value_or(0);
  return {number_in(given, "striping_unit", Striping::kLargestUnit).value_or(0),
          static_cast<int>(factor)};
}

}  // namespace railmpi::mpi::file
