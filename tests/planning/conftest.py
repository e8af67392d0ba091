import json

import pytest

from support import process


@pytest.fixture(scope="session")
def railmpi(build):
    """railmpi(*args, env=None) returns the finished command, whatever its status."""
    return lambda *args, env=None: process.run([build / "bin/railmpi", *args], env=env, check=False)


@pytest.fixture
def saved(tmp_path):
    """saved(*inventories) writes a file for each."""
    def save(*hosts):
        files = [tmp_path / f"{number}.json" for number in range(len(hosts))]
        for file, host in zip(files, hosts):
            file.write_text(json.dumps(host, indent=1))
        return files
    return save


@pytest.fixture
def plan(railmpi, saved):
    """plan(inventories, *options) returns the JSON, having checked the status against it."""
    def run(hosts, *options, env=None):
        result = railmpi("plan", "--json", *options, *saved(*hosts), env=env)
        assert result.stderr == ""
        found = json.loads(result.stdout)
        severities = [finding["severity"] for finding in found["findings"]]
        assert result.returncode == (1 if "error" in severities else 0)
        return found
    return run
