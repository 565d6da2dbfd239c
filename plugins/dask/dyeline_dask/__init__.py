"""dyeline's plugin for Dask clusters. Dask is imported only when a scheduler is named."""

from dyeline import Executor, hookimpl


@hookimpl
def dyeline_executor(address: str, setup: bytes) -> Executor:
    from dyeline_dask.cluster import Cluster

    return Cluster(address, setup)
