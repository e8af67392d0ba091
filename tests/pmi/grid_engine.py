"""A Grid Engine cell of four hosts, in a folder and in namespaces that end with it."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from support.process import END_WITH_PARENT, Result, Word, run
from support.waiting import once_empty

PROGRAMS = Path("/usr/lib/gridengine")
SHARED = Path("/usr/share/gridengine")
HOSTS = "host1", "host2", "host3", "host4"

BOOTSTRAP = """
admin_user none
default_domain none
ignore_fqdn true
spooling_method berkeleydb
spooling_lib libspoolb
spooling_params {folder}/spool
binary_path {folder}/bin
qmaster_spool_dir {folder}/qmaster
security_mode none
listener_threads 2
worker_threads 2
scheduler_threads 1
"""

PARALLEL_ENVIRONMENT = """
pe_name {name}
slots 99
user_lists NONE
xuser_lists NONE
start_proc_args NONE
stop_proc_args NONE
allocation_rule 1
control_slaves {is_tight}
job_is_first_task TRUE
urgency_slots min
accounting_summary FALSE
qsort_args NONE
"""

AS_HOST = 'mount --bind "$SGE_ROOT/hosts" /etc/hosts && exec "$@"'


def with_values(text: str, **values: Word) -> str:
    for name, value in values.items():
        text, count = re.subn(rf"(?m)^{name}\s.*$", f"{name} {value}", text)
        assert count == 1, name
    return text


class GridEngine:
    """Each host has one slot. The parallel environments are `tight` and `loose`."""

    def __init__(self, folder: Path, hosts: Sequence[Sequence[str]]) -> None:
        self.folder = folder
        self._hosts = hosts
        self._daemons: list[subprocess.Popen[bytes]] = []
        self._environment = {
            "SGE_ROOT": str(folder),
            "SGE_CELL": "cell",
            "SGE_QMASTER_PORT": "6444",
            "SGE_EXECD_PORT": "6445",
        }

    def start(self) -> None:
        self._make_cell()
        self._start(0, "sge_qmaster")
        assert not once_empty(lambda: self._failures("qconf", "-sh"), seconds=60), self.log()
        for host in HOSTS:
            self.run("qconf", "-ah", host, check=False)
        self.run("qconf", "-as", HOSTS[0])
        for name in "tight", "loose":
            self._configure("-Ap", PARALLEL_ENVIRONMENT.format(name=name, is_tight=name == "tight"))
        queue = self.run("qconf", "-sq").stdout
        values = {"hostlist": " ".join(HOSTS), "pe_list": "tight loose", "load_thresholds": "NONE"}
        # A task's files have the same names on every host.
        values["tmpdir"] = ",".join(["/tmp", *(f"[{host}={self.folder / host}]" for host in HOSTS)])
        self._configure("-Aq", with_values(queue, qname="q", shell="/bin/sh", **values))
        scheduler = self.run("qconf", "-ssconf").stdout
        self._configure("-Msconf", with_values(scheduler, schedule_interval="0:0:1"))
        for number in range(len(HOSTS)):
            self._start(number, "sge_execd")

    def stop(self) -> None:
        for daemon in self._daemons:
            daemon.kill()
            daemon.wait()

    def run(self, *command: Word, **options: Any) -> Result:
        """Runs a command on the first host. `options` are those of support.process.run."""
        return run(self._on(0, command), env=self._environment, cwd=self.folder, **options)

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def _make_cell(self) -> None:
        folder = self.folder
        for name in "cell/common", "spool", "qmaster/job_scripts", "execd", "bin", "utilbin", "lib":
            (folder / name).mkdir(parents=True)
        for host in HOSTS:
            (folder / host).mkdir()
        architecture = run([SHARED / "util/arch"]).stdout.strip()
        for name in "bin", "utilbin", "lib":
            (folder / name / architecture).symlink_to(PROGRAMS)
        (folder / "util").symlink_to(SHARED / "util")
        (folder / "cell/common/bootstrap").write_text(BOOTSTRAP.format(folder=folder))
        (folder / "cell/common/act_qmaster").write_text(f"{HOSTS[0]}\n")
        addresses = [f"10.9.0.{number} {host}\n" for number, host in enumerate(HOSTS, 1)]
        (folder / "hosts").write_text("".join(["127.0.0.1 localhost\n", *addresses]))
        configuration = with_values(
            (SHARED / "default-configuration").read_text(),
            execd_spool_dir=folder / "execd",
            mailer="/bin/true",
            min_uid=0,
            min_gid=0,
            load_report_time="0:0:2",
            reporting_params="accounting=true accounting_flush_time=0:0:0",
        )
        (folder / "configuration").write_text(configuration)
        self.run(PROGRAMS / "spoolinit", "berkeleydb", "libspoolb", folder / "spool", "init")
        for kind, source in (
            ("configuration", folder / "configuration"),
            ("complexes", SHARED / "util/resources/centry"),
            ("usersets", SHARED / "util/resources/usersets"),
        ):
            self.run(PROGRAMS / "spooldefaults", kind, source)
        self.run(PROGRAMS / "spooldefaults", "managers", "root")

    def _configure(self, option: str, text: str) -> None:
        (self.folder / "object").write_text(text)
        self.run("qconf", option, self.folder / "object")

    def _failures(self, *command: Word) -> list[Result]:
        result = self.run(*command, check=False)
        return [result] if result.returncode != 0 else []

    def _on(self, host: int, command: Sequence[Word]) -> list[str]:
        private = "unshare", "--pid", "--kill-child", "--mount-proc"
        return [*self._hosts[host], *private, "sh", "-c", AS_HOST, "-", *map(str, command)]

    def _start(self, host: int, daemon: str) -> None:
        with open(self.folder / "log", "ab") as log:
            self._daemons.append(
                subprocess.Popen(
                    [*END_WITH_PARENT, *self._on(host, [PROGRAMS / daemon])],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=self.folder,
                    env={"PATH": os.environ["PATH"], "SGE_ND": "1", **self._environment},
                )
            )
