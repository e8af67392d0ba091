"""Usage: python3 -m manuals BUILD VERSION SETTINGS_PAGE. It writes into BUILD/share."""

import shutil
import sys
from pathlib import Path

from manuals import completion, man, usage

SCRIPTS = "mpicc", "mpicxx", "mpifort", "railmpi-modules"


def empty_folder(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def main(build: Path, version: str, settings_page: Path) -> None:
    programs = build / "bin"
    mpiexec = usage.of_program(programs / "mpiexec")
    railmpi = usage.of_program(programs / "railmpi")
    scripts = [usage.of_script(programs / name) for name in SCRIPTS if (programs / name).exists()]

    completions = empty_folder(build / "share/bash-completion/completions")
    (completions / "railmpi").write_text(completion.script([mpiexec, railmpi]))
    for name in "mpiexec", "mpirun":
        (completions / name).symlink_to("railmpi")

    pages = empty_folder(build / "share/man/man1")
    mpiexec.sections["Environment"] = man.variables(settings_page)
    for each in *scripts, *railmpi.with_subcommands(), mpiexec:
        see_also = ["mpicc", "mpiexec", "railmpi", *map(man.page_name, each.subcommands)]
        (pages / f"{man.page_name(each)}.1").write_text(man.page(each, version, see_also))
    for name in "mpirun", "mpiexec.hydra", "orterun":
        (pages / f"{name}.1").symlink_to("mpiexec.1")


main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
