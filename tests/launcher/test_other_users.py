"""Another user of the host can neither join a job nor pose as its agent."""

import os
import struct

import pytest

from support.needs import unavailable
from support.process import run

AS_NOBODY = "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"
PYTHON = "/usr/bin/python3", "-I", "-c"

# Shows the right ticket, and prints how long the answer is.
JOIN = """
import socket, struct, sys
ticket = bytes.fromhex(sys.argv[2])
caller = socket.socket(socket.AF_UNIX)
caller.connect("\\0" + sys.argv[1])
try:
    caller.sendall(struct.pack("<II", 0, len(ticket) + 1) + ticket + b"\\2")
    print(len(caller.recv(1000)))
except ConnectionError:
    print(0)
"""

CROWD = """
import socket, sys
callers = [socket.socket(socket.AF_UNIX) for _ in range(100)]
for caller in callers:
    caller.settimeout(20)
    caller.connect("\\0" + sys.argv[1])
assert all(caller.recv(1) == b"" for caller in callers)
"""

LISTEN = """
import socket, sys
listener = socket.socket(socket.AF_UNIX)
listener.bind("\\0" + sys.argv[1])
listener.listen()
print("listening", flush=True)
print(len(listener.accept()[0].recv(1000)))
"""


@pytest.fixture(autouse=True)
def root():
    if os.geteuid() != 0:
        unavailable("a second user needs root")


def socket_of(ticket):
    return f"railmpi-agent-{struct.unpack_from('<Q', bytes.fromhex(ticket), 8)[0]:016x}"


@pytest.mark.parametrize("visit, answer", [(JOIN, "0\n"), (CROWD, "")], ids=["ticket", "crowd"])
def test_the_agent_hangs_up_on_another_user(start, misbehave, visit, answer):
    job = start("-n", 1, "sh", "-c", 'echo $RAILMPI_AGENT; read go; exec "$0"', misbehave)
    (ticket,) = job.read_lines(1)
    assert run([*AS_NOBODY, *PYTHON, visit, socket_of(ticket), ticket], cwd="/").stdout == answer
    assert job.finish() == (0, "0 of 1\n", "")


def test_a_wrapper_may_give_a_rank_another_user(mpiexec):
    script = 'exec "$@" "$RAILMPI_AGENT"'
    join = "import sys, struct; sys.argv.insert(1, 'railmpi-agent-%016x' % struct.unpack_from("
    join += "'<Q', bytes.fromhex(sys.argv[1]), 8))" + JOIN
    job = mpiexec("-n", 1, "sh", "-c", script, "-", *AS_NOBODY, *PYTHON, join, cwd="/", check=False)
    assert int(job.stdout) > 0


def test_a_rank_shows_its_ticket_to_no_other_user(mpiexec, start, misbehave):
    ticket = mpiexec("-n", 1, "printenv", "RAILMPI_AGENT").stdout.strip()
    heir = start("-n", 1, *AS_NOBODY, *PYTHON, LISTEN, socket_of(ticket), cwd="/")
    heir.read_lines(1)
    rank = run([misbehave], env={"RAILMPI_AGENT": ticket}, check=False)
    assert rank.returncode == 1 and "a socket of another user" in rank.stderr
    assert heir.finish()[1] == "0\n"
