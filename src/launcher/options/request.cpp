#include "launcher/options/request.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "config/values.hpp"

namespace railmpi::launcher {
namespace {

// What the variable and earlier flags have given. Config files are left out, since each rank reads
// those of its own host.
std::string list_so_far(const Request& request, const Setting& setting) {
  const std::string prefix = setting.variable() + '=';
  std::string list(request.environment.get(setting.variable()));
  for (const std::string& assignment : request.line.rank_variables) {
    if (assignment.starts_with(prefix)) list = assignment.substr(prefix.size());
  }
  return list.empty() ? list : list + ',';
}

}  // namespace

void Request::choose(std::string_view setting_name, const std::string& value) {
  if (layer_of(setting_name) > layer) return;
  const Setting& setting = *find_setting(setting_name);
  line.settings.choose({&setting, value, layer, setting.flag()});
  if (setting.reader != Setting::Reader::kRanks) return;
  const std::string earlier = setting.accumulates ? list_so_far(*this, setting) : "";
  line.rank_variables.push_back(setting.variable() + '=' + earlier + value);
  // To the ranks this flag is one more variable, which its rival's would contradict.
  if (const Setting* rival = find_setting(setting.rival)) {
    line.rank_variables.push_back(rival->variable() + '=');
  }
}

std::optional<Request::Layer> Request::layer_of(std::string_view setting) const {
  const SettingChoice* choice = line.settings.choice_for(*find_setting(setting));
  return choice == nullptr ? std::nullopt : std::optional(choice->layer);
}

void Request::remark(std::string_view text) {
  std::string whole = printable(fmt::format("{}: {}", name, text));
  std::vector<std::string>& remarks =
      is_for_other_hosts ? line.remarks_on_other_hosts : line.remarks;
  if (std::ranges::count(remarks, whole) == 0) remarks.push_back(std::move(whole));
}

bool is_on(std::string_view value) {
  const std::string word = to_lower(trim(value));
  if (word == "enable" || word == "enabled" || word == "t") return true;
  if (word == "disable" || word == "disabled" || word == "f") return false;
  if (const auto number = parse_integer(word, INT32_MIN, INT32_MAX)) return *number != 0;
  return parse_switch(word);
}

int parse_count(std::string_view text, std::string_view what) {
  const auto count = parse_integer(trim(text), 1, kMostRanks);
  if (!count)
    fail("expected a number of {} from 1 to {}, not {}", what, kMostRanks, in_quotes(text));
  return static_cast<int>(*count);
}

std::vector<std::string> policy_words(std::string_view value) {
  std::vector<std::string> words;
  for (const std::string_view group : split(value, ':')) {
    for (const std::string_view piece : split(group, ',')) {
      const std::string_view word = trim(piece);
      // A comma also parts the numbers of "pe-list=1,3".
      if (piece.data() != group.data() && word.find_first_of("0123456789") == 0) {
        words.back().append(",").append(word);
        continue;
      }
      const std::size_t equals = std::min(word.find('='), word.size());
      words.push_back(to_lower(word.substr(0, equals)).append(word.substr(equals)));
    }
  }
  return words;
}

std::optional<Part> part_named(std::string_view name) {
  // In the order of Part.
  constexpr std::array kNames{
      "node machine board",
      "package socket sock",
      "numa numanode",
      "l3cache l3dcache l3ucache cache3 cache",
      "l2cache l2dcache l2ucache cache2",
      "l1cache l1dcache l1icache l1ucache cache1",
      "core cores",
      "hwthread thread threads unit",
  };
  for (std::size_t part = 0; part < kNames.size(); ++part) {
    if (std::ranges::count(split_words(kNames[part]), name) != 0) return static_cast<Part>(part);
  }
  return std::nullopt;
}

}  // namespace railmpi::launcher
