"""Records the frames that cross the switch, as evidence that does not come from RailMPI."""

import contextlib
import os
import signal
import struct
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from lab.switch import Switch
from lab.topology import NETWORKS, Network

ROCE = "udp dst port 4791"
PCAP_FILE_HEADER_BYTES = 24
PCAP_RECORD = struct.Struct("=8xII")  # The bytes kept of a frame, and its length on the wire.


class Capture:
    def __init__(self, folder: Path) -> None:
        self.files = {network: folder / f"{network.name}.pcap" for network in NETWORKS}

    def bytes(self, expression: str, networks: Sequence[Network] = NETWORKS) -> int:
        """The total length of the frames that match a pcap-filter(7) expression."""
        return sum(sum(_lengths(self.files[network], expression)) for network in networks)


@contextlib.contextmanager
def capture(switch: Switch) -> Iterator[Capture]:
    """The result can be read once the block has ended."""
    result = Capture(Path(tempfile.mkdtemp(dir=switch.folder)))
    with contextlib.ExitStack() as recorders:
        for network, file in result.files.items():
            recorders.enter_context(_record(switch, network, file))
        yield result


@contextlib.contextmanager
def _record(switch: Switch, network: Network, file: Path) -> Iterator[None]:
    options = "--immediate-mode --packet-buffered --snapshot-length 128 --buffer-size 32768 -w -"
    command = switch.command(["tcpdump", "-i", network.name, *options.split()])
    with file.open("wb") as output, subprocess.Popen(
        command, stdout=output, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as tcpdump:
        try:
            assert tcpdump.stderr is not None
            greeting = tcpdump.stderr.readline()
            if "listening on" not in greeting:
                raise OSError(f"cannot capture on {network.name}: {greeting}")
            yield
        finally:
            os.killpg(tcpdump.pid, signal.SIGTERM)
            tcpdump.communicate()


def _lengths(file: Path, expression: str) -> Iterator[int]:
    with file.open("rb") as frames:
        command = ["tcpdump", "-r", "-", "-w", "-", expression]
        chosen = subprocess.run(command, stdin=frames, capture_output=True, check=True).stdout
    offset = PCAP_FILE_HEADER_BYTES
    while offset < len(chosen):
        kept, length = PCAP_RECORD.unpack_from(chosen, offset)
        offset += PCAP_RECORD.size + kept
        yield length
