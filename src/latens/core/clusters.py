"""Send the work of latens to a Dask cluster."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from latens.core.errors import InputError, LatensError
from latens.core.executor import current_cluster
from latens.core.version import __version__

_CONNECTION_SECONDS = 4

_LOGGER = logging.getLogger(__name__)


@contextmanager
def cluster(scheduler: Any) -> Iterator[None]:
    """Within this block, what would run on threads runs on a Dask cluster, with the same results.

    The workers need this version of latens, and the recordings at the same paths as here. A call
    with ``n_jobs=1`` stays on this machine.

    Parameters
    ----------
    scheduler : str or distributed.Client
        An address such as ``"tcp://10.0.0.5:8786"``, or a client, which is left open.
    """
    try:
        from distributed import Client
    except ImportError as error:
        raise LatensError("A cluster needs Dask. Run: pip install 'latens[dask]'") from error
    from latens.core.dask_executor import DaskExecutor

    with ExitStack() as stack:
        if isinstance(scheduler, str) and scheduler.strip():
            client = _connect(Client, scheduler.strip())
            stack.callback(client.close)
        elif isinstance(scheduler, Client):
            client = scheduler
        else:
            raise InputError(f"The scheduler is {scheduler!r}. Give its address, or a Dask client.")
        _check_workers(client)
        stack.callback(current_cluster.reset, current_cluster.set(DaskExecutor(client)))
        yield


def _connect(client_type: Any, address: str) -> Any:
    try:
        return client_type(address, timeout=_CONNECTION_SECONDS, set_as_default=False)
    except OSError as error:
        raise LatensError(
            f"No Dask scheduler answers at {address}. Check the address, and that "
            "`dask scheduler` is running there."
        ) from error
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{address!r} is not a scheduler's address ({error}). Give one like tcp://HOST:8786."
        ) from error


def _check_workers(client: Any) -> None:
    def version() -> str:
        from latens.core import version as installed  # The worker's own, and not the client's.

        return installed.__version__

    versions = client.run(version, on_error="return")
    if not versions:
        _LOGGER.warning("The cluster has no workers yet. The work waits for `dask worker`.")
    for worker, own in versions.items():
        if own != __version__:
            found = f"latens {own}" if isinstance(own, str) else "no latens"
            raise LatensError(f"The worker {worker} has {found}. Install {__version__} there.")
