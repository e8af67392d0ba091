"""An environment whose libraries have the usual names, and nothing that the system's have."""

from pathlib import Path

from support.process import run

RIVALS = "libstdc++.so.6", "libfmt.so.9", "libibverbs.so.1", "libnl-3.so.200"
RIVALS_SOURCE = Path(__file__).with_suffix(".c")


def make_rivals(folder: Path) -> None:
    for name in RIVALS:
        output = "-o", str(folder / name)
        run(["cc", "-shared", "-x", "c", "-", f"-Wl,-h,{name}", *output], input="int is_rival;")
