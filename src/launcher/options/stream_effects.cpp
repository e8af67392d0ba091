// Standard input, output and error, and what mpiexec shows of the job.

#include "base/text.hpp"
#include "launcher/options/effects.hpp"

namespace railmpi::launcher::effect {
namespace {

std::string checked_pattern(std::string pattern) {
  fill_pattern(pattern, {}, false, 0);
  return pattern;
}

void write_each_rank_to(Request& request, std::string_view start, std::string_view rest) {
  if (start.empty()) fail("it needs a name");
  OutputChoices& output = request.line.output;
  output.files.fill(literal_pattern(start).append(rest));
  output.copies = output.makes_all_files = true;
}

}  // namespace

void input_ranks(Request& request, Value value) {
  std::vector<RankRange>& ranges = request.line.input_ranks = {};
  const std::string text = to_lower(trim(value));
  if (text == "none") return;
  if (text == "all") return ranges.push_back({0, kMostRanks});
  for (const std::string_view item : split(text, ',')) {
    const std::vector<std::string_view> ends = split(item, '-');
    const auto first = parse_integer(ends.front(), 0, kMostRanks);
    const auto last = parse_integer(ends.back(), first.value_or(0), kMostRanks);
    if (!first || !last || ends.size() > 2) {
      fail("expected all, none or ranks such as 1,4-6, not {}", in_quotes(value));
    }
    ranges.push_back({static_cast<int>(*first), static_cast<int>(*last)});
  }
}

void line_prefix(Request& request, Value value) {
  request.line.output.prefix = checked_pattern(value);
}

void output_pattern(Request& request, Stream stream, Value value) {
  if (value.empty()) fail("it needs a name");
  request.line.output.files[static_cast<std::size_t>(stream)] = checked_pattern(value);
}

void output_folder(Request& request, Value value) {
  const std::size_t colon = value.rfind(':');
  const std::string directives =
      colon == std::string::npos ? "" : to_lower(value.substr(colon + 1));
  const bool omits_job = directives.find("nojobid") != std::string::npos;
  const bool omits_copy = directives.find("nocopy") != std::string::npos;
  write_each_rank_to(request, omits_job || omits_copy ? value.substr(0, colon) : value,
                     omits_job ? "/rank.%R/%s" : "/%j/rank.%R/%s");
  request.line.output.copies = !omits_copy;
}

void output(Request& request, Value value) {
  OutputChoices& choices = request.line.output;
  std::optional<bool> copies;
  for (const std::string& word : policy_words(value)) {
    const std::string path = word.substr(word.find('=') + 1);
    if (word == "tag" || word == "rank") {
      request.choose("tag-output", "on");
    } else if (word == "tag-detailed" || word == "tag-fullname") {
      choices.prefix = "[%j,%r][%h]<%s>: ";
    } else if (word == "timestamp") {
      request.stamps_time = true;
    } else if (word == "merge" || word == "merge-stderr-to-stdout") {
      choices.merges = true;
    } else if (word.starts_with("dir=") || word.starts_with("directory=")) {
      write_each_rank_to(request, path, "/%j/rank.%R/%s");
    } else if (word.starts_with("file=") || word.starts_with("filename=")) {
      write_each_rank_to(request, path, ".%j.%R.%s");
    } else if (word == "copy" || word == "nocopy") {
      copies = word == "copy";
    } else if (word != "raw") {
      fail(kUnsupported,
           "{} is not supported; use tag, timestamp, merge, dir=DIR, file=NAME or nocopy",
           in_quotes(word));
    }
  }
  choices.copies = copies.value_or(choices.copies);
}

void display(Request& request, Value value) {
  Displays& displays = request.line.displays;
  for (const std::string& word : policy_words(value)) {
    const bool is_map = word.starts_with("map");
    displays.map |= is_map;
    if (word.starts_with("alloc")) {
      displays.allocation = true;
    } else if (is_map || word.starts_with("bind")) {
      request.choose("report-bindings", "on");
    } else if (word.starts_with("topo") || word.starts_with("cpus")) {
      displays.topology = true;
    } else {
      fail(kUnsupported, "{} is not supported; use allocation, map, bindings or topo",
           in_quotes(word));
    }
  }
}

void settle_output(Request& request) {
  std::string& prefix = request.line.output.prefix;
  if (prefix.empty() && request.line.settings.tag_output) {
    prefix = request.family == Family::kOpenMpi ? "[%j,%r]<%s>:" : "[%n] ";
  }
  if (request.stamps_time) prefix = "%T" + (prefix.empty() ? "<%s>:" : prefix);
}

}  // namespace railmpi::launcher::effect
