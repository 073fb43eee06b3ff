"""The option that sends a command's work to a cluster."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

import latens
from latens.core.errors import InputError

_Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Of a Dask cluster to work on, instead of threads.")
]


def with_scheduler(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with ``--scheduler``."""

    @wraps(command)
    def run(*, scheduler: str | None = None, **arguments: Any) -> None:
        if scheduler is None:
            return command(**arguments)
        if arguments["jobs"] is not None:
            raise InputError(
                "With --scheduler, the cluster's workers are the jobs. Leave out --jobs."
            )
        with latens.cluster(scheduler):
            return command(**arguments)

    own = inspect.signature(command)
    option = inspect.Parameter(
        "scheduler", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_Scheduler
    )
    vars(run)["__signature__"] = own.replace(parameters=[*own.parameters.values(), option])
    run.__annotations__ = {**command.__annotations__, "scheduler": _Scheduler}
    return run
