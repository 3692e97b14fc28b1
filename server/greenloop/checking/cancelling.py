"""Cancels a task once, since a second time would cut the teardown of its tests short.

`Task.cancelling` cannot tell whether that has been done. `asyncio.timeout` also works by cancelling
its task, so for a moment a task that will carry on looks like one that is ending.
"""

import asyncio
import weakref
from typing import Any

_cancelled: weakref.WeakSet[asyncio.Task[Any]] = weakref.WeakSet()


def cancel_once(task: asyncio.Task[Any] | None) -> None:
    if task is not None and task not in _cancelled and task.cancel():
        _cancelled.add(task)


def was_cancelled(task: asyncio.Task[Any]) -> bool:
    return task in _cancelled
