"""Subnets, in the form that ibsim reads."""

from dataclasses import dataclass, field

SWITCH_PORTS = 36


@dataclass
class Topology:
    """Nodes are named for ibsim, and describe themselves by that name unless told otherwise."""

    cables: dict[str, dict[int, tuple[str, int, str]]] = field(default_factory=dict)
    switches: set[str] = field(default_factory=set)
    descriptions: dict[str, str] = field(default_factory=dict)

    def cable(self, a: str, a_port: int, b: str, b_port: int, rate: str = "4xEDR") -> None:
        self.cables.setdefault(a, {})[a_port] = b, b_port, rate
        self.cables.setdefault(b, {})[b_port] = a, a_port, rate

    def add_hosts(self, switch: str, count: int) -> None:
        """Cables the next `count` of host0, host1... to the switch's first ports."""
        self.switches.add(switch)
        first = len(self.cables.keys() - self.switches)
        for index in range(count):
            self.cable(switch, index + 1, f"host{first + index}", 1)

    def text(self) -> str:
        records = []
        for name, cables in self.cables.items():
            kind = f"Switch {SWITCH_PORTS}" if name in self.switches else "Hca 2"
            lines = [f'{kind} "{name}" # {self.descriptions.get(name, name)}']
            for port, (far, far_port, rate) in sorted(cables.items()):
                lines.append(f'[{port}] "{far}"[{far_port}] # lid 0 {rate}')
            records.append("\n".join(lines) + "\n")
        return "\n".join(records)


def fat_tree(leaves: int, hosts_per_leaf: int, spines: int) -> Topology:
    topology = Topology(switches={f"spine{spine}" for spine in range(spines)})
    for leaf in range(leaves):
        topology.add_hosts(f"leaf{leaf}", hosts_per_leaf)
        for spine in range(spines):
            topology.cable(f"leaf{leaf}", SWITCH_PORTS - spine, f"spine{spine}", leaf + 1)
    return topology


def ring(switches: int, hosts_per_switch: int) -> Topology:
    topology = Topology(switches={f"ring{index}" for index in range(switches)})
    for index in range(switches):
        name, following = f"ring{index}", f"ring{(index + 1) % switches}"
        topology.add_hosts(name, hosts_per_switch)
        topology.cable(name, SWITCH_PORTS, following, SWITCH_PORTS - 1)
    return topology
