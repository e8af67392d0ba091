#include "fabric/catalogue.hpp"

#include "base/error.hpp"

namespace railmpi::fabric {
namespace {

struct Entry {
  std::string_view code;
  std::string_view fix;
};

constexpr std::string_view kInaccessible = "device-inaccessible";

// A switch, so that the compiler refuses a cause that has no entry.
Entry entry_for(Cause cause) {
  switch (cause) {
    case Cause::kNoDevice:
      return {kRdmaUnused, "run on hosts that have an RDMA adapter, with its driver loaded"};
    case Cause::kNoKernelModule: return {kInaccessible, "run `modprobe ib_uverbs`"};
    case Cause::kNoDeviceNode:
      return {kInaccessible, "pass /dev/infiniband into the container, or have udev create it"};
    case Cause::kNoPermission:
      return {kInaccessible,
              "let this user, and the container if there is one, read and write "
              "/dev/infiniband/uverbs*"};
    case Cause::kNoProvider:
      return {kInaccessible,
              "install the adapter's libibverbs provider (on Debian, ibverbs-providers)"};
    case Cause::kCannotOpen:
      return {kInaccessible,
              "make /dev/infiniband readable and writable, and install the adapter's libibverbs "
              "provider"};
    case Cause::kMemlockLow:
      return {"memlock-low",
              "raise the hard limit (`ulimit -Hl`) in limits.conf, the service's LimitMEMLOCK or "
              "the container's --ulimit memlock=-1"};
    case Cause::kNoSubnetManager:
      return {"no-subnet-manager",
              "start a subnet manager, on a switch or with opensm on one host"};
    case Cause::kNoAddress:
      return {kRdmaUnused,
              "bring the port's network interface up with an IP address, in the job's network "
              "namespace"};
    case Cause::kPortDown:
      return {"port-down",
              "check the cable and the switch's port, and on RoCE bring the network interface up"};
    case Cause::kNotIbOrRoce:
      return {kInaccessible,
              "switch the adapter to RoCE if it offers that, or leave rdma out of --transport"};
    case Cause::kNoCommonPkey:
      return {
          "no-common-pkey",
          "put both ports in one partition at the subnet manager, one of them as a full member"};
    case Cause::kDifferentSubnets: return {kRdmaUnused, "run on hosts of one InfiniBand subnet"};
    case Cause::kRoceUnreachable:
      return {
          kRdmaUnused,
          "give both ports one RoCE version, and addresses on one subnet or routes to each other"};
    case Cause::kDifferentLinks:
      return {kRdmaUnused, "run on hosts whose ports are all InfiniBand or all RoCE"};
    case Cause::kPathFailed:
      return {kRdmaUnused,
              "test the path with ibv_rc_pingpong, and check `ulimit -l`, the switches' MTU and, "
              "for RoCE v2, that UDP port 4791 is open"};
    case Cause::kRoceV1:
      return {"roce-v1", "enable RoCE v2 on both adapters, since v1 cannot cross a router"};
    case Cause::kMtuMismatch:
      return {"mtu-mismatch", "set one MTU on both hosts and the switches between them"};
    case Cause::kSharedSubnet:
      return {"shared-subnet",
              "give each port a subnet of its own, or set arp_ignore=1, arp_announce=2 and a "
              "routing rule for each source address"};
    case Cause::kNoIpPath:
      return {kNoPath,
              "give the hosts addresses of their own on one subnet, or routes to each other"};
    case Cause::kNoTransport: return {kNoPath, "add rdma or tcp to --transport"};
  }
  fail(ErrorClass::kIntern, "cause {} is not in the catalogue", static_cast<int>(cause));
}

}  // namespace

std::string_view code_of(Cause cause) { return entry_for(cause).code; }

std::string_view fix_for(Cause cause) { return entry_for(cause).fix; }

Finding to_finding(const Problem& problem, Severity severity) {
  return {.code = std::string(code_of(problem.cause)),
          .severity = severity,
          .host = problem.host,
          .message = problem.message,
          .fix = std::string(fix_for(problem.cause))};
}

}  // namespace railmpi::fabric
