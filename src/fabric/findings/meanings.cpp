#include "fabric/findings/meanings.hpp"

namespace railmpi::fabric {
namespace {

// A switch, so that the compiler refuses a cause that has no meaning. After a change here or in
// catalogue.cpp, run scripts/troubleshooting.sh.
// NOLINTNEXTLINE(readability-function-size): it is a table
std::string_view find_meaning(Cause cause) {
  switch (cause) {
    case Cause::kNoDevice: return "the kernel shows no RDMA device, so jobs use TCP between hosts";
    case Cause::kNoKernelModule:
      return "the module that opens RDMA devices to programs is not loaded";
    case Cause::kNoDeviceNode:
      return "the kernel has the device, but its file in /dev/infiniband is missing";
    case Cause::kNoPermission:
      return "the device file's mode, or a container's list of devices, shuts this user out";
    case Cause::kNoProvider: return "libibverbs has no plug-in for this kind of adapter";
    case Cause::kCannotOpen:
      return "the device is there, but opening it or making its queues fails";
    case Cause::kMemlockLow:
      return "RDMA pins its buffers in memory, and the limit that ranks inherit is too small for "
             "them";
    case Cause::kNoSubnetManager:
      return "an InfiniBand port stays in the state INIT until a subnet manager gives it an "
             "address";
    case Cause::kNoAddress:
      return "RoCE takes its addresses from a network interface, and no port's has one";
    case Cause::kPortDown: return "the port has no link, or its network interface is switched off";
    case Cause::kNotIbOrRoce: return "the adapter speaks another protocol, such as iWARP";
    case Cause::kLeftOut:
      return "a setting such as --device or --subnet excludes the ports that would serve";
    case Cause::kNoCommonPkey:
      return "InfiniBand ports talk only within a partition, and two limited members not at all";
    case Cause::kDifferentSubnets: return "the two InfiniBand ports have different subnet prefixes";
    case Cause::kRoceUnreachable:
      return "the ports' addresses differ in family or RoCE version, or have no route between them";
    case Cause::kDifferentLinks: return "one host has only InfiniBand, and the other only RoCE";
    case Cause::kPathFailed:
      return "the hosts' settings allow an RDMA path, but no connection came about on it";
    case Cause::kRoceV1: return "an end offers only RoCE v1, which has no IP header";
    case Cause::kMtuMismatch:
      return "the ends have different MTUs, which costs speed and may mean that a host was set up "
             "wrongly";
    case Cause::kSharedSubnet:
      return "Linux answers ARP for an address on any port of its subnet, so packets may go to the "
             "wrong adapter";
    case Cause::kPriorityWithoutVlan:
      return "only a frame with a VLAN tag carries the priority that --sl asks for";
    case Cause::kPriorityTooHigh: return "Ethernet has eight priorities";
    case Cause::kClassWithoutIp: return "DSCP lies in the IP header, which only RoCE v2 has";
    case Cause::kClassMismatch:
      return "the hosts' defaults or config files give different classes of service";
    case Cause::kClassIgnored:
      return "a queue pair reads back another class of service than it was given";
    case Cause::kDeviceInvalid: return "a host has no port by the name given to --device";
    case Cause::kSubnetInvalid: return "a host has no address in the subnets given to --subnet";
    case Cause::kPkeyInvalid: return "a host has no port in the partition given to --pkey";
    case Cause::kGidIndexInvalid:
      return "a host has no usable address at the index given to --gid-index";
    case Cause::kNoIpPath: return "the hosts have no RDMA path, and no addresses for TCP either";
    case Cause::kRailLost: return "a path that had carried the job's traffic stopped doing so";
    case Cause::kDeviceRemoved: return "the adapter vanished from under the job";
    case Cause::kNoTransport: return "the settings allow no transport that works between hosts";
    case Cause::kHostUnreachable:
      return "the host is down or hangs, refuses the login, or lacks RailMPI at this path";
    case Cause::kDriverMissing:
      return "the adapter is on the PCI bus, but its RDMA driver is not loaded or has failed";
    case Cause::kPortWithoutAddress:
      return "RoCE takes its addresses from the port's network interface, which has none";
    case Cause::kSingleCopyRefused:
      return "Yama or a container's seccomp filter forbids process_vm_readv";
    case Cause::kNoRegistrationCache:
      return "the kernel cannot tell when registered memory is unmapped, or cannot keep it across "
             "a fork";
    case Cause::kFewerPorts:
      return "an adapter that other hosts have is missing, or its driver did not start";
    case Cause::kSlowerPort:
      return "the link came up slower than on other hosts, often through a poor cable";
    case Cause::kVersionsDiffer:
      return "the hosts were not updated together, which is harmless unless only some of them fail";
    case Cause::kNoFlowControl:
      return "without priority flow control, congestion drops packets, which RDMA is slow to "
             "repeat";
    case Cause::kFlowControlMissed:
      return "the port has a lossless priority, but the job's class of service maps to another";
    case Cause::kRailUnreachable:
      return "both ports are up, but something between them drops even small packets";
    case Cause::kTcpUnreachable:
      return "the hosts' addresses should reach each other, but a connection does not get through";
    case Cause::kPathMtu:
      return "a switch or router on the way has a smaller MTU than the hosts, and RDMA packets "
             "cannot be fragmented";
    case Cause::kRailSlow:
      return "a rate limit, a congested or degraded link on the way, or a narrow PCIe slot holds "
             "the path back";
    case Cause::kPacketsLost:
      return "packets had to be sent again during the test, because of congestion or a poor link";
    case Cause::kPacketsDamaged: return "the port counted physical errors during the test";
    case Cause::kNoInfiniband:
      return "the host has no InfiniBand port with a link, and Ethernet has no subnet to ask";
    case Cause::kNoManagementDevice:
      return "the device files for InfiniBand management are missing";
    case Cause::kNoManagementPermission: return "this user may not send management datagrams";
    case Cause::kVirtualFunction:
      return "a virtual function is not let into the subnet's management";
    case Cause::kCountersUnread:
      return "some ports did not answer the query for their error counters";
    case Cause::kSeveralManagers: return "more than one subnet manager takes itself for the master";
    case Cause::kNodeSilent: return "a link is up, but the node at its far end answers no query";
    case Cause::kDuplicateGuid:
      return "two nodes or ports have one hardware address, as cloned virtual machines may";
    case Cause::kDuplicateLid:
      return "two ports have one local address, so packets reach only one of them";
    case Cause::kLinkStuck: return "the link is physically up, but has not become active";
    case Cause::kLinkNarrow: return "the link uses fewer lanes than both ends have";
    case Cause::kLinkSlow: return "the link's lanes run slower than both ends can";
    case Cause::kLinkOfLesserKind:
      return "an end of the link is of an older generation than the rest of the fabric";
    case Cause::kLinkErrors:
      return "a port has counted errors since its counters were last cleared";
    case Cause::kNoPathQuery:
      return "neither libibumad nor RDMA CM can ask for a path's service level, and a wrong one "
             "can deadlock a torus or a ring";
    case Cause::kAdministratorSilent:
      return "the subnet administrator is down or swamped, so a path's service level is unknown";
    case Cause::kPathCacheUnshared:
      return "this user's processes cannot share their path records, so each asks for its own";
    case Cause::kJoinFailed:
      return "a host could not join a communicator's multicast group, so all its hosts use a tree";
    case Cause::kMulticastLost:
      return "a host joined a multicast group but misses most of its packets, so all use a tree";
  }
  return {};
}

}  // namespace

std::vector<Cause> all_causes() {
  std::vector<Cause> causes;
  for (int number = 0; !find_meaning(static_cast<Cause>(number)).empty(); ++number) {
    causes.push_back(static_cast<Cause>(number));
  }
  return causes;
}

std::string_view meaning_of(Cause cause) { return find_meaning(cause); }

std::string_view explain(const Finding& finding) {
  for (const Cause cause : all_causes()) {
    if (fix_for(cause) == finding.fix) return meaning_of(cause);
  }
  return {};
}

}  // namespace railmpi::fabric
