"""A folder of src/ includes only itself and the layers before it in LAYERS."""

import os
import re
from pathlib import Path

import pytest

from support.paths import ROOT

LAYERS = [
    "base", "config", "topology", "memory", "datatype", "fabric", "inspect", "bootstrap",
    "transport", "engine", "collective", "mpi", "abi", "launcher",
]
ENGINE_PARTS = ["match", "rails", "peers", "protocol", "flow", "progress"]
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def violations(src):
    """Each include that reaches a later layer, and each folder that is no layer."""
    found = [f"{path.name} is not a layer" for path in src.iterdir() if path.name not in LAYERS]
    for position, layer in enumerate(LAYERS):
        for file in sorted(path for path in (src / layer).rglob("*") if path.is_file()):
            for name in INCLUDE.findall(file.read_text(errors="replace")):
                target = os.path.relpath(file.parent / name, src) if name[0] == "." else name
                if Path(target).parent.parts[:1] in [(later,) for later in LAYERS[position + 1:]]:
                    found.append(f"{file.relative_to(src)} includes {name}")
    return found


def write_tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def test_sources_keep_to_the_layers():
    assert any((ROOT / "src/base").glob("*.hpp"))
    assert violations(ROOT / "src") == []


@pytest.mark.parametrize(
    "line, name",
    [
        ('#include "engine/engine.hpp"', "engine/engine.hpp"),
        ("  #  include <mpi/comm/comm.hpp>", "mpi/comm/comm.hpp"),
        ('#include "../../engine/engine.hpp"', "../../engine/engine.hpp"),
    ],
)
def test_an_include_of_a_later_layer_is_found(tmp_path, line, name):
    allowed = '#include <mpi.h>\n#include "base/error.hpp"\n#include "transport/rails.hpp"\n'
    src = write_tree(tmp_path, {"transport/tcp/socket.cpp": f"{allowed}{line}\n"})
    assert violations(src) == [f"transport/tcp/socket.cpp includes {name}"]


def upward_includes(engine):
    """Each include by which a part of the engine reaches a later part, or the Engine itself."""
    return [
        f"{part}/{file.name} includes {name}"
        for position, part in enumerate(ENGINE_PARTS)
        for file in sorted((engine / part).glob("*"))
        for name in INCLUDE.findall(file.read_text())
        if name.startswith(tuple(f"engine/{later}" for later in ENGINE_PARTS[position + 1:]))
        or (name == "engine/engine.hpp" and file.name != "service_thread.cpp")
    ]


def test_the_engines_parts_keep_to_their_order(tmp_path):
    engine = ROOT / "src/engine"
    assert sorted(path.name for path in engine.iterdir() if path.is_dir()) == sorted(ENGINE_PARTS)
    assert upward_includes(engine) == []
    wrong = write_tree(tmp_path, {"rails/link.hpp": '#include "engine/peers/peer.hpp"\n'})
    assert upward_includes(wrong) == ["rails/link.hpp includes engine/peers/peer.hpp"]


def test_a_folder_outside_the_list_is_found(tmp_path):
    assert violations(write_tree(tmp_path, {"util/misc.hpp": ""})) == ["util is not a layer"]
