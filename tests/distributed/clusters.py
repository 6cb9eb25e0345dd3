"""Clusters of worker processes on loopback."""

import logging
from contextlib import contextmanager

from distributed import Client, LocalCluster


@contextmanager
def local_cluster(workers, **options):
    """Dask's default client for a while, of workers with one thread each."""
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
            **options,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client
