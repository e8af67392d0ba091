"""libFuzzer targets for the parsers of untrusted bytes."""

from pathlib import Path

from support.paths import BUILD

PROGRAM = BUILD / "tests/bin/fuzz"
TARGETS = (
    "acm-request", "cache-file", "engine-frames", "launch-messages", "multicast-datagrams",
    "sa-reply", "tcp-records",
)


def command(target: str, corpus: Path, *options: str) -> list[str]:
    """Fuzzes from the target's seeds and `corpus`, beside which a failing input is left."""
    corpus.mkdir(parents=True, exist_ok=True)
    return [
        str(PROGRAM), f"--target={target}", f"--seed-into={corpus}", f"-artifact_prefix={corpus}-",
        "-max_len=2048", "-timeout=60", *options, str(corpus),
    ]
