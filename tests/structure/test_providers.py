"""Nothing outside a provider's folder names its internals."""

import re

import pytest

from support.paths import ROOT

PROVIDERS = sorted(path.name for path in (ROOT / "src/transport").iterdir() if path.is_dir())
# The short send is inlined.
EXCEPTIONS = {"src/engine/peers/peer.hpp names shm"}


def named_in(text):
    return [name for name in PROVIDERS
            if re.search(rf'\b{name}::|transport::{name}\b|#\s*include\s*["<](.*/)?{name}/', text)]


def test_a_provider_is_named_only_in_its_own_folder():
    assert {"shm", "verbs", "tcp", "ucx"} <= set(PROVIDERS)
    found = {
        f"{file.relative_to(ROOT)} names {name}"
        for top in ("src", "tools")
        for file in (ROOT / top).rglob("*.[ch]*")
        for name in named_in(file.read_text(errors="replace"))
        if not file.is_relative_to(ROOT / "src/transport" / name)
    }
    assert found == EXCEPTIONS


@pytest.mark.parametrize("text, names", [
    ('#include "transport/tcp/stream.hpp"', ["tcp"]),
    ('#include "../verbs/port.hpp"', ["verbs"]),
    ("shm::Sender sender;", ["shm"]),
    ("using namespace transport::ucx;", ["ucx"]),
    ('#include <infiniband/verbs.h>\nif (name == "tcp") allow_shm = true;', []),
])
def test_each_way_of_naming_one_is_found(text, names):
    assert named_in(text) == names
