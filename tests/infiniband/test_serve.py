"""`railmpi paths serve`, with the real ib_acme as its client, and with clients that misbehave."""

import contextlib
import os
import re
import socket
import struct

import pytest

from infiniband.ibsim import program, wait_until
from infiniband.paths import gid_of
from support.needs import unavailable
from support.process import run

HEADER = struct.Struct("=BBB3xHQ")
SUCCESS, INVALID, NO_DATA, TIMED_OUT, BAD_SOURCE, BAD_DESTINATION, BAD_TYPE = 0, 2, 3, 6, 7, 9, 10
NO_DELAY = 1 << 30
FAR = gid_of(9)


@contextlib.contextmanager
def serving(paths, *options, under=()):
    child = paths.start("serve", *options, log="serve.log", under=under)
    log = paths.subnet.folder / "serve.log"
    try:
        wait_until(lambda: "serving" in log.read_text() or child.poll() is not None, "the server")
        yield child
    finally:
        child.terminate()
    assert child.wait(60) == 0, log.read_text()


@pytest.fixture
def place(tmp_path_factory):
    return tmp_path_factory.mktemp("s") / "acm"


@pytest.fixture
def server(paths, place):
    with serving(paths, "--socket", place):
        yield place
    assert not place.exists()


def item(kind, content, flags=0):
    return struct.pack("=IH2x64s", flags, kind, content)


def path_item(dgid, sgid="::", flags=0):
    gids = (socket.inet_pton(socket.AF_INET6, gid) for gid in (dgid, sgid))
    return item(0x10, bytes(8) + b"".join(gids), flags)


def request(*items, version=1, length=None):
    body = b"".join(items)
    return HEADER.pack(version, 1, 0, 16 + len(body) if length is None else length, 42) + body


def connect(place):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(60)
    client.connect(str(place))
    return client


def status_of_reply(client):
    """Reads once, as librdmacm does."""
    reply = client.recv(592)
    version, opcode, status, length, number = HEADER.unpack(reply[:16])
    assert (version, opcode, length, number) == (1, 0x81, len(reply), 42)
    return status


def ask(client, message):
    client.sendall(message)
    return status_of_reply(client)


def acme_path(text):
    fields = dict(re.findall(r"^  (\w+): (\S+)", text, re.MULTILINE))
    return {"dgid": fields["dgid"], "dlid": int(fields["dlid"]), "sl": int(fields["sl"]),
            "mtu": 128 << int(fields["mtu"])}


def test_ib_acme_resolves_gids_and_lids_from_the_same_cache(paths, server):
    def acme(*words):
        return run([program("ib_acme"), "-S", server, *words]).stdout

    right = paths.by_saquery(FAR)
    assert acme_path(acme("-f", "g", "-d", FAR)) == right
    assert paths.sources(FAR) == ["cache"]
    assert acme_path(acme("-f", "l", "-d", right["dlid"])) == right
    with paths.subnet.manager.paused():
        assert acme_path(acme("-f", "g", "-s", paths.gid, "-d", FAR)) == right
    before = paths.stats()["queries"]
    assert "SA verification: success" in acme("-f", "g", "-d", FAR, "-v")
    assert paths.stats()["queries"] > before


def test_by_default_it_listens_where_ib_acme_and_librdmacm_look(paths):
    if os.geteuid() != 0:
        unavailable("a private /run takes root")
    private = "unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /run && exec "$@"', "sh"
    with serving(paths, under=private) as child:
        inside = "nsenter", "--mount", f"--target={child.pid}"
        for options in [], ["-S", "/run/ibacm.sock"]:
            text = run([*inside, program("ib_acme"), *options, "-f", "g", "-d", FAR]).stdout
            assert acme_path(text) == paths.by_saquery(FAR)


def test_it_answers_in_time_and_serves_others_while_opensm_is_stopped(paths, place):
    paths.resolve(FAR)
    with serving(paths, "--socket", place, "--path-timeout=1"), paths.subnet.manager.paused():
        with connect(place) as cold, connect(place) as warm, connect(place) as partial:
            cold.sendall(request(path_item(gid_of(5))))
            partial.sendall(request(path_item(FAR))[:40])
            assert ask(warm, request(path_item(FAR))) == SUCCESS
            assert ask(warm, request(path_item(gid_of(6), flags=NO_DELAY))) == NO_DATA
            assert status_of_reply(cold) == TIMED_OUT
            assert (status_of_reply(partial), partial.recv(1)) == (INVALID, b"")
            assert ask(cold, request(path_item(FAR))) == SUCCESS


def test_bad_requests_are_refused_and_harm_nobody(server):
    good = request(path_item(FAR))
    with connect(server) as client:
        for message, status in [
            (request(), BAD_DESTINATION),
            (request(path_item("::")), BAD_DESTINATION),
            (request(path_item(FAR)[:71]), INVALID),
            (request(path_item("fe80::dead")), NO_DATA),
            (request(path_item(FAR, sgid=gid_of(2))), BAD_SOURCE),
            (request(item(1, b"node7", flags=2)), BAD_TYPE),
            (request(item(2, bytes([127, 0, 0, 1]), flags=2)), NO_DATA),
            (request(item(2, bytes(4), flags=3)), INVALID),
        ]:
            assert (ask(client, message), ask(client, good)) == (status, SUCCESS), message
        for message in request(version=2), request(length=15), request(length=593):
            with connect(server) as other:
                assert (ask(other, message), other.recv(1)) == (INVALID, b"")
        with connect(server) as deaf, contextlib.suppress(ConnectionError):
            deaf.sendall(good * 5000)
        with connect(server) as hasty:
            hasty.sendall(request(path_item(gid_of(3))))
        for byte in good[:-1]:
            client.sendall(bytes([byte]))
        assert ask(client, good[-1:]) == SUCCESS


def test_it_survives_the_loss_of_its_cache_file(paths, server):
    with connect(server) as client:
        for lose in lambda: None, lambda: os.truncate(paths.file, 10), paths.file.unlink:
            lose()
            assert ask(client, request(path_item(FAR))) == SUCCESS
            assert paths.sources(FAR) == ["cache"]


def test_it_takes_only_a_place_that_is_free(paths, place):
    place.write_text("keep")
    assert "cannot listen at" in paths.run("serve", "--socket", place, check=False).stderr
    assert place.read_text() == "keep"
    place.unlink()
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(place))
    with serving(paths, "--socket", place):
        assert place.stat().st_mode & 0o777 == 0o666
        assert "another server" in paths.run("serve", "--socket", place, check=False).stderr
        with connect(place) as client:
            assert ask(client, request(path_item(FAR))) == SUCCESS


def test_it_ends_cleanly_while_an_answer_is_on_its_way(paths, place):
    for _ in range(100):
        paths.file.unlink(missing_ok=True)
        with serving(paths, "--socket", place), connect(place) as cold, connect(place) as hasty:
            cold.sendall(request(path_item(FAR)))
            assert ask(hasty, request(path_item(gid_of(3), flags=NO_DELAY))) == NO_DATA
