#include "launcher/hosts/rank_file.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace railmpi::launcher {
namespace {

Host host_of_rank_line(std::string_view word) {
  if (!word.starts_with("+n") && !word.starts_with("+N")) return parse_host(word);
  const auto index = parse_integer(word.substr(2), 0, kMostRanks);
  if (!index) fail("{} is not a host's number, such as +n0", in_quotes(word));
  return {"", "", static_cast<int>(*index)};
}

struct RankLine {
  int number;
  Host host;
  std::uint32_t list;
};

}  // namespace

RankFile read_rank_file(const std::string& path, CpuList::Numbers numbers) {
  RankFile file;
  std::map<std::int64_t, RankLine> lines;
  std::map<std::string, std::uint32_t> known_lists;
  const auto read_line = [&](std::string_view line, int number) {
    std::string text(line.substr(0, line.find('#')));
    std::ranges::replace(text, '=', ' ');
    const std::vector<std::string_view> words = split_words(text);
    const std::string key = words.size() > 3 ? to_lower(words[3]) : "";
    if (words.size() < 3 || words.size() == 4 || to_lower(words[0]) != "rank" ||
        !(key.empty() || key == "slot" || key == "slots")) {
      fail("expected a line such as `rank 0=HOST slot=0-3`, not {}", in_quotes(line));
    }
    const auto rank = parse_integer(words[1], 0, kMostRanks - 1);
    if (!rank) fail("{} is not a rank from 0 to {}", in_quotes(words[1]), kMostRanks - 1);
    std::string slots = key.empty() ? "*" : "";
    for (std::size_t i = 4; i < words.size(); ++i) slots.append(words[i]).append(" ");
    const auto [list, is_new] =
        known_lists.try_emplace(slots, static_cast<std::uint32_t>(known_lists.size()));
    if (is_new) file.cpus.lists.push_back(CpuList::parse(slots, numbers));
    const auto [earlier, is_first] =
        lines.try_emplace(*rank, RankLine{number, host_of_rank_line(words[2]), list->second});
    if (!is_first) fail("rank {} is on line {} too", *rank, earlier->second.number);
  };
  for_each_line(read_text_file(path, "rank file", kLargestHostfile), path, read_line);

  if (lines.empty()) fail("the rank file {} names no rank", in_quotes(path));
  for (auto& [rank, line] : lines) {
    if (rank != std::ssize(file.hosts)) {
      fail("{}:{}: it has rank {}, but no line has rank {}", printable(path), line.number, rank,
           file.hosts.size());
    }
    file.hosts.push_back(std::move(line.host));
    file.cpus.list_of_rank.push_back(line.list);
  }
  return file;
}

}  // namespace railmpi::launcher
