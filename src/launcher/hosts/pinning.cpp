#include "launcher/hosts/pinning.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace railmpi::launcher {
namespace {

constexpr std::size_t kMostRanges = CpuList::kLastCpu + 1;

CpuList::Range parse_cpu_range(std::string_view text) {
  text = trim(text);
  if (text == "*") return {0, CpuList::kLastCpu};
  const std::vector<std::string_view> ends = split(text, '-');
  const auto first = parse_integer(trim(ends.front()), 0, CpuList::kLastCpu - 1);
  const auto last = parse_integer(trim(ends.back()), first.value_or(0), CpuList::kLastCpu - 1);
  if (!first || !last || ends.size() > 2) {
    fail("{} is not a number below {} or a range such as 2-5", in_quotes(text), CpuList::kLastCpu);
  }
  return {static_cast<int>(*first), static_cast<int>(*last)};
}

void check_range_count(std::size_t count) {
  if (count > kMostRanges) fail("a list has at most {} CPUs", kMostRanges);
}

template <typename Number>
Number get_up_to(ByteReader& reader, Number most) {
  const int number = reader.get<int>();
  if (number < 0 || number > static_cast<int>(most)) fail("the job's CPUs are garbled");
  return static_cast<Number>(number);
}

void put_part(ByteWriter& writer, std::optional<Part> part) {
  writer.put(part ? static_cast<int>(*part) + 1 : 0);
}

std::optional<Part> get_part(ByteReader& reader) {
  const int number = get_up_to(reader, static_cast<int>(Part::kHwthread) + 1);
  return number == 0 ? std::nullopt : std::optional(static_cast<Part>(number - 1));
}

void put_lists(ByteWriter& writer, std::span<const CpuList> lists) {
  writer.put(static_cast<std::uint32_t>(lists.size()));
  for (const CpuList& list : lists) list.pack(writer);
}

std::vector<CpuList> get_lists(ByteReader& reader) {
  std::vector<CpuList> lists;
  for (auto left = reader.get<std::uint32_t>(); left != 0; --left) {
    lists.push_back(CpuList::unpack(reader));
  }
  return lists;
}

}  // namespace

CpuList CpuList::parse(std::string_view text, Numbers numbers) {
  CpuList list{numbers, {}};
  for (const std::string_view group : split(text, ';')) {
    Range packages{-1, -1};
    for (std::string_view item : split(group, ',')) {
      const std::size_t colon = item.find(':');
      if (colon != std::string_view::npos && numbers == Numbers::kLogical) {
        packages = parse_cpu_range(item.substr(0, colon));
        item.remove_prefix(colon + 1);
      }
      Range range = parse_cpu_range(item);
      for (range.package = packages.first; range.package <= packages.last; ++range.package) {
        list.ranges.push_back(range);
      }
      check_range_count(list.ranges.size());
    }
  }
  return list;
}

CpuList CpuList::parse_mask(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string digits = to_lower(trim(text));
  if (digits.starts_with("0x")) digits.erase(0, 2);
  check_range_count(4 * digits.size());
  CpuList list{Numbers::kKernel, {}};
  for (int cpu = 0; cpu < 4 * std::ssize(digits); ++cpu) {
    const std::size_t bits = kDigits.find(digits[digits.size() - 1 - (cpu / 4)]);
    if (bits == std::string_view::npos) fail("{} is not a hexadecimal mask", in_quotes(text));
    if ((bits >> (cpu % 4) & 1) != 0) list.ranges.push_back({cpu, cpu});
  }
  if (list.ranges.empty()) fail("the mask {} names no CPU", in_quotes(text));
  return list;
}

std::vector<CpuList> CpuList::one_by_one() const {
  std::vector<CpuList> lists;
  for (const Range& range : ranges) {
    check_range_count(lists.size() + (range.last - range.first) + 1);
    for (int cpu = range.first; cpu <= range.last; ++cpu) {
      lists.push_back({numbers, {{cpu, cpu, range.package}}});
    }
  }
  return lists;
}

void CpuList::pack(ByteWriter& writer) const {
  writer.put(static_cast<int>(numbers)).put(static_cast<std::uint32_t>(ranges.size()));
  for (const Range& range : ranges) writer.put(range.first).put(range.last).put(range.package + 1);
}

CpuList CpuList::unpack(ByteReader& reader) {
  CpuList list{get_up_to(reader, Numbers::kKernelCores), {}};
  for (auto left = reader.get<std::uint32_t>(); left != 0; --left) {
    list.ranges.push_back({get_up_to(reader, kLastCpu), get_up_to(reader, kLastCpu),
                           get_up_to(reader, kLastCpu + 1) - 1});
  }
  return list;
}

void Pinning::pack(ByteWriter& writer) const {
  for (const int number :
       {static_cast<int>(is_bound), static_cast<int>(unit), units_each, static_cast<int>(size),
        static_cast<int>(order), map_width, ranks_per_part, static_cast<int>(is_ordered),
        static_cast<int>(is_inherited)}) {
    writer.put(number);
  }
  for (const std::optional<Part>& part : {bind_to, map_by, rank_by}) put_part(writer, part);
  within.pack(writer);
  without.pack(writer);
  put_lists(writer, lists);
}

Pinning Pinning::unpack(ByteReader& reader) {
  constexpr int kAny = INT32_MAX;
  Pinning pinning;
  pinning.is_bound = get_up_to(reader, true);
  pinning.unit = get_up_to(reader, Part::kHwthread);
  pinning.units_each = get_up_to(reader, kAny);
  pinning.size = get_up_to(reader, Size::kOpenMp);
  pinning.order = get_up_to(reader, Order::kFarApart);
  pinning.map_width = get_up_to(reader, kAny);
  pinning.ranks_per_part = get_up_to(reader, kAny);
  pinning.is_ordered = get_up_to(reader, true);
  pinning.is_inherited = get_up_to(reader, true);
  for (auto* part : {&pinning.bind_to, &pinning.map_by, &pinning.rank_by}) *part = get_part(reader);
  pinning.within = CpuList::unpack(reader);
  pinning.without = CpuList::unpack(reader);
  pinning.lists = get_lists(reader);
  return pinning;
}

void RankCpus::pack(ByteWriter& writer) const {
  put_lists(writer, lists);
  writer.put(static_cast<std::uint32_t>(list_of_rank.size()));
  writer.put_raw(std::as_bytes(std::span(list_of_rank)));
}

RankCpus RankCpus::unpack(ByteReader& reader) {
  RankCpus cpus{get_lists(reader), {}};
  for (auto left = reader.get<std::uint32_t>(); left != 0; --left) {
    cpus.list_of_rank.push_back(reader.get<std::uint32_t>());
  }
  return cpus;
}

}  // namespace railmpi::launcher
