"""The lab's networks. Their addresses are from the ranges set aside for benchmarks and examples."""

from dataclasses import dataclass

SWITCH = 254  # The host number of the switch itself, on the management network.
ROCE_MTU = 4096


def host_name(host: int) -> str:
    return f"host{host}"


@dataclass(frozen=True)
class Network:
    name: str  # Also that of its bridge.
    index: int
    mtu: int
    device: str | None = None

    @property
    def interface(self) -> str:
        return f"eth{self.index}"

    def ipv4(self, host: int) -> str:
        return f"198.18.{self.index}.{host}"

    def ipv6(self, host: int) -> str:
        return f"2001:db8:{self.index + 1}::{host}"

    def mac(self, host: int) -> str:
        return f"52:54:00:00:{self.index:02x}:{host:02x}"

    def port(self, host: int) -> str:
        """Where the host's cable enters the switch."""
        return f"{self.name}-{host}"


MANAGEMENT = Network("mgmt", 0, 1500)
RAILS = (Network("rail0", 1, ROCE_MTU + 104, "rxe0"), Network("rail1", 2, ROCE_MTU + 104, "rxe1"))
NETWORKS = (MANAGEMENT, *RAILS)
