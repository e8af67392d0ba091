"""What a user is told whose system lacks something."""

import shutil
from pathlib import Path

from support.paths import ROOT
from support.process import run


def test_cmake_names_all_that_is_missing_or_old_and_then_finds_it(tmp_path):
    modules = tmp_path / "pkgconfig"
    modules.mkdir()
    for name, version in ("hwloc", "1.11.13"), ("libibverbs", "1.8.28.0"):
        (modules / f"{name}.pc").write_text(f"Name: {name}\nDescription:\nVersion: {version}\n")
    configure = "cmake", "-S", ROOT, "-B", tmp_path / "build", "-G", "Ninja"
    refusal = run([*configure, "-DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON"], check=False,
                  env={"PKG_CONFIG_LIBDIR": str(modules)})
    assert refusal.returncode != 0
    for expected in (
        "hwloc 2.0 or later is needed, and 1.11.13 was found",
        "libibverbs 36 or later is needed, and 28.0 was found",
        "libsodium 1.0.12 or later was not found (Debian, Ubuntu: libsodium-dev; RHEL:",
        "CLI11 2.1 or later was not found",
    ):
        assert expected in refusal.stderr
    assert "fmt" not in refusal.stderr
    run([*configure, "-DCMAKE_DISABLE_FIND_PACKAGE_CLI11=OFF"], timeout=180)


def test_without_apt_dev_says_what_to_install(tmp_path):
    for name in "bash", "dirname", "realpath":
        (tmp_path / name).symlink_to(Path(shutil.which(name)))
    refusal = run([ROOT / "dev", "build"], env={"PATH": str(tmp_path)}, check=False)
    assert refusal.returncode != 0 and "cmake is not installed" in refusal.stderr
    command = next(line for line in refusal.stderr.splitlines() if "dnf install" in line)
    assert {"gcc-c++", "rdma-core-devel", "hwloc-devel", "ninja-build"} <= set(command.split())
