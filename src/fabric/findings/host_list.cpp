#include "fabric/findings/host_list.hpp"

#include <fmt/format.h>

#include <tuple>

#include "base/text.hpp"

namespace railmpi::fabric {
namespace {

constexpr std::size_t kMostRuns = 4;

// A name, split around its last number.
struct NumberedName {
  explicit NumberedName(std::string_view name) {
    const auto is_digit = [&](std::size_t at) { return name[at] >= '0' && name[at] <= '9'; };
    std::size_t end = name.size();
    while (end > 0 && !is_digit(end - 1)) --end;
    std::size_t begin = end;
    while (begin > 0 && is_digit(begin - 1)) --begin;
    prefix = name.substr(0, end == 0 ? name.size() : begin);
    digits = name.substr(begin, end - begin);
    suffix = name.substr(prefix.size() + digits.size());
  }

  auto order() const { return std::tuple(prefix, suffix, digits.size(), digits); }

  bool is_followed_by(const NumberedName& next) const {
    const auto number = parse_integer(digits, 0, INT32_MAX);
    return number && prefix == next.prefix && suffix == next.suffix &&
           next.digits == fmt::format("{:0{}}", *number + 1, digits.size());
  }

  std::string_view prefix;
  std::string_view digits;
  std::string_view suffix;
};

}  // namespace

bool HostOrder::operator()(const std::string& a, const std::string& b) const {
  return NumberedName(a).order() < NumberedName(b).order();
}

std::string brief_list(const HostSet& hosts) {
  std::vector<std::string> runs;
  auto next = hosts.begin();
  while (next != hosts.end() && runs.size() < kMostRuns) {
    const std::string& name = *next;
    const NumberedName first(name);
    NumberedName last = first;
    for (++next; next != hosts.end() && last.is_followed_by(NumberedName(*next)); ++next) {
      last = NumberedName(*next);
    }
    runs.push_back(
        last.digits == first.digits
            ? name
            : fmt::format("{}[{}-{}]{}", first.prefix, first.digits, last.digits, first.suffix));
  }
  const auto left = std::distance(next, hosts.end());
  return join(runs, ", ") + (left == 0 ? "" : fmt::format(" and {} more", left));
}

}  // namespace railmpi::fabric
