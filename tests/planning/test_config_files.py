"""Where a setting's value comes from: the config files, the variables and the flags."""

import json

import pytest


class Config:
    def __init__(self, folder):
        self.system, self.user = folder / "system.conf", folder / "railmpi.conf"
        self.system.touch()
        self.env = {"RAILMPI_SYSTEM_CONFIG": str(self.system), "XDG_CONFIG_HOME": str(folder)}


@pytest.fixture
def config(tmp_path):
    return Config(tmp_path)


@pytest.fixture
def given(railmpi, config):
    """given(*flags, **variables) returns the value and source of what is not at its default."""
    def ask(*flags, **variables):
        result = railmpi("info", "--settings", "--json", *flags, env={**config.env, **variables})
        assert result.stderr == ""
        rows = json.loads(result.stdout)["settings"]
        return {row["name"]: (row["value"], row["source"]) for row in rows
                if row["source"] != "default"}
    return ask


def test_each_layer_beats_the_one_before(config, given):
    config.system.write_text("format = 1\nsl = 1\npkey = 1\ngid-index = 1\ndevice = a\n")
    config.user.write_text("sl = 2\npkey = 2\ngid-index = 2\n")
    assert given("--sl", "4", RAILMPI_SL="3", RAILMPI_PKEY="3") == {
        "device": ("a", f"{config.system}:5"),
        "gid-index": ("2", f"{config.user}:3"),
        "pkey": ("3", "RAILMPI_PKEY"),
        "sl": ("4", "--sl"),
    }


def test_the_users_file_is_under_home_by_default(tmp_path, given):
    (tmp_path / ".config").mkdir()
    (tmp_path / ".config/railmpi.conf").write_text("report\n")
    source = f"{tmp_path}/.config/railmpi.conf:1"
    assert given(XDG_CONFIG_HOME="", HOME=str(tmp_path)) == {"report": ("on", source)}


@pytest.mark.parametrize("contents", [
    b"\xef\xbb\xbf  GID_Index\t=\t3  \r\n",
    "gid-index = 3\r\n".encode("utf-16"),
    b"gid-index: '3'  # it's the VLAN's",
    b"--gid-index 3\n; sl = 1\n\n# sl = 2\nsl =\n",
    b'export RAILMPI_GID_INDEX="3"\n',
])
def test_an_untidy_file_reads_as_a_clean_one(config, given, contents):
    config.user.write_bytes(contents)
    assert given() == {"gid-index": ("3", f"{config.user}:1")}


@pytest.mark.parametrize("line, words", [
    ("sl = 16", "from 0 to 15"),
    ("dscp = 0x40", "from 0 to 63"),
    ("pkey = 0x8000", "from 0x0001 to 0x7fff"),
    ("subnet = 10.0.0.0", "write them like 192.0.2.0/24"),
    ("subnet = ,", "a list of 1 to 256"),
    ("device = mlx5_0:0", "from 1 to 255"),
    ("connect = ud", "auto, oob, cm"),
    ("devcie = mlx5_0", "did you mean device?"),
    ("[network]", "a line is KEY = VALUE"),
    ("sl", "needs a value"),
    ("device = 'mlx5_0", "a quote is not closed"),
    ("format = 2", "reads format 1"),
    ("\0\1\2", "not text"),
    ("gid-index = 4", "contradicts '3'"),
])
def test_a_bad_line_is_refused_with_file_and_place(railmpi, mpiexec, config, line, words):
    config.user.write_text(f"gid-index = 3\r\n{line}\n")
    for result in railmpi("info", env=config.env), mpiexec("true", env=config.env, check=False):
        assert result.returncode == 2
        assert f"{config.user}:2" in result.stderr and words in result.stderr


@pytest.mark.parametrize("path, words", [("/dev/zero", "larger than"), ("/none", "No such file")])
def test_a_named_file_must_be_there_and_be_small(railmpi, path, words):
    result = railmpi("info", env={"RAILMPI_SYSTEM_CONFIG": path})
    assert result.returncode == 2 and path in result.stderr and words in result.stderr


def test_dscp_and_traffic_class_are_one_choice(railmpi, config, given):
    config.system.write_text("traffic-class = 0x68\n")
    assert given("--dscp", "26") == {
        "dscp": ("26", "--dscp"), "traffic-class": ("see dscp", "--dscp")}
    assert railmpi("info", "--dscp", "26", "--traffic-class", "106").returncode == 0
    assert "contradicts" in railmpi("info", "--dscp", "26", "--traffic-class", "104").stderr


def test_ranks_read_the_files_and_are_told_the_flags(mpiexec, build, config):
    config.user.write_text("tag-output = on\nsl = 2\n")
    ask = build / "bin/railmpi", "info", "--settings"
    env = {**config.env, "RAILMPI_TRAFFIC_CLASS": "8"}
    lines = mpiexec("-n", 1, "--dscp", "26", *ask, env=env).stdout.splitlines()
    rows = [line.split()[1:] for line in lines]  # Each begins with the rank's tag.
    assert ["sl", "2", f"{config.user}:2"] in rows
    assert ["dscp", "26", "RAILMPI_DSCP"] in rows
