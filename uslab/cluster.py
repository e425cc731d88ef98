"""Spreading studies, sweeps and cohorts over a Dask cluster, through joblib."""

import pickle
from collections.abc import Callable
from functools import partial
from typing import Any

from joblib import delayed, parallel_config

__all__ = ["connect", "job", "use"]

_TIMEOUT = 5
# Dask delivers arrays at odd addresses, where NumPy sums in another order. This protocol copies them out.
_PROTOCOL = 4


def job(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """One call for ``joblib.Parallel``, which can be repeated if its worker dies.

    With ``delayed(function)(array)``, joblib parks the array on one Dask worker, and the run fails if that
    worker is lost. Arguments bound to the function stay with the scheduler.

    >>> from joblib import Parallel
    >>> Parallel()(job(pow, base, 2) for base in (2, 3))
    [4, 9]
    """
    return delayed(partial(function, *arguments, **options))()


def connect(address: str) -> Any:
    """A Dask client of the scheduler at `address`, or a ValueError that says why there is none.

    >>> from distributed import LocalCluster
    >>> local = LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", n_workers=0)
    >>> with local, connect(local.scheduler_address) as client:
    ...     client.status
    'running'
    """
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("a scheduler needs Dask: pip install distributed") from None
    try:
        return Client(address, timeout=_TIMEOUT)
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {address}: {error}") from None


def use(client: Any) -> parallel_config:
    """Run joblib's loops on a Dask `client`'s workers: within a ``with`` block, or else from now on.

    >>> from distributed import LocalCluster
    >>> from joblib import Parallel
    >>> loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    >>> local = LocalCluster(processes=False, threads_per_worker=2, **loopback)
    >>> with local, connect(local.scheduler_address) as client, use(client):
    ...     Parallel()(job(pow, base, 2) for base in (2, 3))
    [4, 9]
    """
    import cloudpickle
    from joblib._dask import DaskDistributedBackend

    class Backend(DaskDistributedBackend):
        def submit(self, func: Any, callback: Any = None) -> Any:
            func.items = [(_run, (cloudpickle.dumps(call, _PROTOCOL),), {}) for call in func.items]
            # Dask gives up on a job that keeps killing workers. joblib misses that, and would wait for ever.
            future = super().submit(func, callback)
            future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
            return future

        def retrieve_result_callback(self, out: Any) -> list[Any]:
            return [pickle.loads(result) for result in super().retrieve_result_callback(out)]

    return parallel_config(backend=Backend(client=client))


def _run(call: bytes) -> bytes:
    """On a worker: make a pickled call, whose own loops stay there, and pickle its result."""
    import cloudpickle

    function, arguments, options = pickle.loads(call)
    with parallel_config(backend="sequential"):
        return cloudpickle.dumps(function(*arguments, **options), _PROTOCOL)
