// The kernel's tables of links, addresses, routes and neighbours. libnl would read them too, but
// the program may bring a copy of its own.
#pragma once

#include <linux/rtnetlink.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "base/bytes.hpp"

namespace railmpi::fabric::netlink {

// What the bytes lack is zero.
template <Plain T>
T head_of(ByteView bytes) {
  T value{};
  if (!bytes.empty()) std::memcpy(&value, bytes.data(), std::min(sizeof value, bytes.size()));
  return value;
}

// What follows a Header, in each record of a list. A header's `length` includes itself.
template <Plain Header, typename Length, typename Visit>
void for_each_record(ByteView list, Length Header::*length, Visit visit) {
  while (list.size() >= sizeof(Header)) {
    const auto header = head_of<Header>(list);
    const std::size_t size = header.*length;
    if (size < sizeof header || size > list.size()) return;
    visit(header, list.subspan(sizeof header, size - sizeof header));
    list = list.subspan(std::min<std::size_t>(NLMSG_ALIGN(size), list.size()));
  }
}

// Empty if the list has none of that type.
ByteView attribute(ByteView list, int type);
std::string text_of(ByteView value);

// A row of a table: its fixed part, and a list of attributes.
template <Plain Fixed>
struct Row : Fixed {
  explicit Row(ByteView bytes)
      : Fixed(head_of<Fixed>(bytes)),
        attributes(bytes.subspan(std::min<std::size_t>(NLMSG_ALIGN(sizeof(Fixed)), bytes.size()))) {
  }

  ByteView operator[](int type) const { return attribute(attributes, type); }

  ByteView attributes;
};

// The rows of all families that a request such as RTM_GETLINK gives. Errors call them `what`.
std::vector<Bytes> read_table(std::uint16_t request, std::string_view what);

}  // namespace railmpi::fabric::netlink
