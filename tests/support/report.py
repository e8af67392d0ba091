"""Reads what mpiexec --report-file writes."""

import json
from pathlib import Path
from typing import Any


class Report:
    def __init__(self, file: Path) -> None:
        self._file = file
        self.option = "--report-file", file

    def rows(self) -> list[dict[str, Any]]:
        return list(json.loads(self._file.read_text())["rows"])

    def bytes(self) -> dict[str, int]:
        """By each transport that carried any."""
        totals = json.loads(self._file.read_text())["bytes"]
        return {transport: count for transport, count in totals.items() if count}
