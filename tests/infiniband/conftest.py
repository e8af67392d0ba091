import pytest

from infiniband.ibsim import Subnet
from infiniband.paths import Paths
from infiniband.topology import ring


@pytest.fixture
def lash(tmp_path_factory):
    """Eight switches in a ring, on which OpenSM needs several service levels.

    It is not shared: some time after a pause OpenSM routes afresh, and meanwhile answers SL 0.
    """
    with Subnet(ring(switches=8, hosts_per_switch=2), tmp_path_factory.mktemp("ring")) as subnet:
        subnet.manager = subnet.start_manager("host0", "-R", "lash", "-Q")
        yield subnet


@pytest.fixture
def paths(lash, tmp_path):
    return Paths(lash, tmp_path)
