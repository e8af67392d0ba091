"""`railmpi paths` on one host of a subnet, with a cache of its own."""

import json
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from infiniband.ibsim import Subnet
from support.paths import BUILD
from support.process import Result, Word


def gid_of(host: int) -> str:
    """ibsim gives each host three GUIDs in turn: the node's, and one for each port."""
    return f"fe80::10:{3 * host + 1:x}"


class Paths:
    def __init__(self, subnet: Subnet, parent: Path, host: int = 1) -> None:
        self.subnet = subnet
        self.gid = gid_of(host)
        self.folder = parent / f"railmpi-paths-{os.geteuid()}"
        self.file = self.folder / f"{self.gid}.v1"
        self._host = f"host{host}"
        # Long enough for a loaded machine. A test of the deadline gives its own.
        self._env = {"RAILMPI_PATH_CACHE": str(parent), "RAILMPI_PATH_TIMEOUT": "60"}

    def run(self, *words: Word, check: bool = True) -> Result:
        command: list[Word] = [BUILD / "bin/railmpi", "paths", *words]
        return self.subnet.run(self._host, *command, env=self._env, check=check)

    def start(self, *words: Word, log: str, under: Sequence[Word] = ()) -> subprocess.Popen[bytes]:
        command: list[Word] = [*under, BUILD / "bin/railmpi", "paths", *words]
        return self.subnet.start(self._host, *command, env=self._env, log=log)

    def resolve(self, *words: Word) -> Any:
        return json.loads(self.run("resolve", "--json", *words).stdout)["paths"]

    def sources(self, *words: Word) -> list[str]:
        return [path["source"] for path in self.resolve(*words)]

    def stats(self) -> Any:
        caches = json.loads(self.run("stats", "--json").stdout)["caches"]
        return caches[0] if caches else None

    def by_saquery(self, gid: str) -> dict[str, str | int]:
        text = self.subnet.run(self._host, "saquery", "--sgid-to-dgid", f"{self.gid}-{gid}").stdout
        fields = dict(re.findall(r"(\w+)\.{2,}(\S+)", text))
        return {
            "dgid": fields["dgid"],
            "dlid": int(fields["dlid"], 0),
            "sl": int(fields["sl"], 0),
            "mtu": 128 << (int(fields["mtu"], 0) & 0x3F),
        }
