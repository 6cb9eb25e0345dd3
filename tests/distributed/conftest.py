"""One real cluster of two worker processes on loopback, shared by these tests."""

import pytest

from tests.distributed.clusters import local_cluster


@pytest.fixture(scope="package")
def shared_client():
    with local_cluster(2) as client:
        yield client


@pytest.fixture(autouse=True)
def client(shared_client):
    import dask

    with dask.config.set(scheduler=shared_client):
        yield shared_client
