#include "fabric/inventory/netlink.hpp"

#include <sys/socket.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/handles.hpp"

namespace railmpi::fabric::netlink {
namespace {

constexpr int kMostDumps = 8;

[[noreturn]] void fail_to_read(std::string_view what, int number) {
  fail("cannot read this host's {} over netlink: {}", what, errno_text(number));
}

ByteView receive_datagram(const Fd& kernel, Bytes& room, std::string_view what) {
  for (int flags = MSG_PEEK | MSG_TRUNC;;) {
    const ssize_t size = recv(kernel.get(), room.data(), room.size(), flags);
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) fail_to_read(what, errno);
    if (flags == 0) return ByteView(room).first(size);
    room.resize(std::max<std::size_t>(room.size(), size));
    flags = 0;
  }
}

// False if the table changed meanwhile, so that rows may be missing.
bool dump_table(std::uint16_t request, std::string_view what, std::vector<Bytes>& rows) {
  const Fd kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
  struct {
    nlmsghdr header;
    rtgenmsg any_family;
  } message{{NLMSG_LENGTH(sizeof(rtgenmsg)), request, NLM_F_REQUEST | NLM_F_DUMP, 0, 0}, {}};
  if (!kernel || send(kernel.get(), &message, sizeof message, 0) < 0) fail_to_read(what, errno);
  Bytes room(32 * kKiB);
  bool steady = true;
  for (bool done = false; !done;) {
    const auto take = [&](const nlmsghdr& header, ByteView row) {
      if ((header.nlmsg_flags & NLM_F_DUMP_INTR) != 0) steady = false;
      if (header.nlmsg_type == NLMSG_ERROR) fail_to_read(what, -head_of<int>(row));
      if (header.nlmsg_type == NLMSG_DONE) done = true;
      if (header.nlmsg_type >= NLMSG_MIN_TYPE) rows.emplace_back(row.begin(), row.end());
    };
    for_each_record(receive_datagram(kernel, room, what), &nlmsghdr::nlmsg_len, take);
  }
  return steady;
}

}  // namespace

ByteView attribute(ByteView list, int type) {
  ByteView found;
  for_each_record(list, &rtattr::rta_len, [&](const rtattr& header, ByteView value) {
    if ((header.rta_type & NLA_TYPE_MASK) == type) found = value;
  });
  return found;
}

std::string text_of(ByteView value) {
  const auto* first = reinterpret_cast<const char*>(value.data());
  return {first, std::find(first, first + value.size(), '\0')};
}

std::vector<Bytes> read_table(std::uint16_t request, std::string_view what) {
  for (int dumps = 1;; ++dumps) {
    std::vector<Bytes> rows;
    if (dump_table(request, what, rows) || dumps == kMostDumps) return rows;
  }
}

}  // namespace railmpi::fabric::netlink
