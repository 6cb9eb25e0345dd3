"""One real cluster of two worker processes on loopback, shared by these tests."""

import pytest

from tests.distributed.clusters import local_cluster


@pytest.fixture(scope="package", autouse=True)
def client():
    with local_cluster(2) as client:
        yield client
