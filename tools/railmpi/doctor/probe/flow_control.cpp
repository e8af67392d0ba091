#include "railmpi/doctor/probe/flow_control.hpp"

#include <linux/dcbnl.h>
#include <linux/rtnetlink.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>

#include <cstdlib>

#include "base/handles.hpp"

namespace railmpi::cli::doctor {
namespace {

// The contents of each attribute of this type.
std::vector<ByteView> attributes_in(ByteView block, int type) {
  std::vector<ByteView> found;
  int left = static_cast<int>(block.size());
  for (const auto* each = reinterpret_cast<const nlattr*>(block.data()); nla_ok(each, left) != 0;
       each = nla_next(each, &left)) {
    if (nla_type(each) != type) continue;
    found.emplace_back(static_cast<const std::byte*>(nla_data(each)), nla_len(each));
  }
  return found;
}

}  // namespace

std::optional<FlowControl> parse_flow_control(ByteView attributes) {
  const std::vector<ByteView> ieee = attributes_in(attributes, DCB_ATTR_IEEE);
  if (ieee.empty()) return std::nullopt;
  const std::vector<ByteView> pfc = attributes_in(ieee.front(), DCB_ATTR_IEEE_PFC);
  if (pfc.empty() || pfc.front().size() < sizeof(ieee_pfc)) return std::nullopt;
  FlowControl control;
  control.lossless = ByteReader(pfc.front()).get<ieee_pfc>().pfc_en;
  // Drivers trust DSCP for as long as the table has a rule for one.
  for (const ByteView table : attributes_in(ieee.front(), DCB_ATTR_IEEE_APP_TABLE)) {
    for (const ByteView entry : attributes_in(table, DCB_ATTR_IEEE_APP)) {
      if (entry.size() < sizeof(dcb_app)) continue;
      const auto rule = ByteReader(entry).get<dcb_app>();
      if (rule.selector != IEEE_8021QAZ_APP_SEL_DSCP || rule.protocol >= 64) continue;
      control.trusts_dscp = true;
      control.priority_of_dscp.at(rule.protocol) = rule.priority & 7;
    }
  }
  return control;
}

std::optional<FlowControl> read_flow_control(const std::string& interface) {
  const Owned<nl_sock, nl_socket_free> socket(nl_socket_alloc());
  const Owned<nl_msg, nlmsg_free> request(nlmsg_alloc_simple(RTM_GETDCB, NLM_F_REQUEST));
  dcbmsg header{AF_UNSPEC, DCB_CMD_IEEE_GET, 0};
  if (!socket || !request || nl_connect(socket.get(), NETLINK_ROUTE) < 0 ||
      nlmsg_append(request.get(), &header, sizeof header, NLMSG_ALIGNTO) < 0 ||
      nla_put_string(request.get(), DCB_ATTR_IFNAME, interface.c_str()) < 0 ||
      nl_send_auto(socket.get(), request.get()) < 0) {
    return std::nullopt;
  }
  sockaddr_nl sender{};
  unsigned char* received = nullptr;
  const int size = nl_recv(socket.get(), &sender, &received, nullptr);
  const Owned<unsigned char, std::free> owner(received);
  const auto* answer = reinterpret_cast<const nlmsghdr*>(received);
  if (size <= 0 || nlmsg_ok(answer, size) == 0 || answer->nlmsg_type != RTM_GETDCB ||
      nlmsg_valid_hdr(answer, sizeof header) == 0) {
    return std::nullopt;
  }
  return parse_flow_control(
      {reinterpret_cast<const std::byte*>(nlmsg_attrdata(answer, sizeof header)),
       static_cast<std::size_t>(nlmsg_attrlen(answer, sizeof header))});
}

}  // namespace railmpi::cli::doctor
