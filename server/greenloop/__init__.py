"""greenloop: edits arrive proven. The names in `__all__` are the whole public Python API."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from greenloop.core.edits import Edit
    from greenloop.core.execution import Brief, ExecutorOutput
    from greenloop.core.findings import Finding
    from greenloop.core.plan import DoneWhen, Plan, Task
    from greenloop.core.protocols import Check, Executor, Planner, Workbench
    from greenloop.core.state import RunState
    from greenloop.library import arun, run

__all__ = [
    "Brief",
    "Check",
    "DoneWhen",
    "Edit",
    "Executor",
    "ExecutorOutput",
    "Finding",
    "Plan",
    "Planner",
    "RunState",
    "Task",
    "Workbench",
    "arun",
    "run",
]

_HOMES = "core.edits core.findings core.plan core.execution core.state core.protocols library"


def __getattr__(name: str) -> object:
    # Resolved on first use, so that `greenloop serve` starts without paying for the engine.
    if name in __all__:
        for home in _HOMES.split():
            module = import_module(f"{__name__}.{home}")
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
