"""Finds a command's handler. A button works once, and only until its run moves on."""

from collections.abc import Awaitable, Callable

from greenloop.core.words import snake_case
from greenloop.history.summary import bare_summary
from greenloop.lsp.arguments import Arguments
from greenloop.lsp.commands import Commands
from greenloop.lsp.documents import Documents
from greenloop.lsp.folder import Folder
from greenloop.lsp.observing import Observing
from greenloop.lsp.reports import Reports


async def dispatch(folder: Folder, documents: Documents, name: str, given: Arguments) -> object:
    method = snake_case(name)
    owners = Reports(folder), Observing(folder), Commands(folder, documents)
    owner = next(each for each in owners if hasattr(each, method))
    handler: Callable[[Arguments], Awaitable[object]] = getattr(owner, method)
    if given.turn is None:
        return await handler(given)

    stored = folder.session.runs.find(given.run_id)
    run_id, button = stored.entry.run_id, (name, given.turn)
    if run_id in folder.busy or stored.state.turn != given.turn:
        now = "busy" if run_id in folder.busy else stored.state.fate or stored.entry.status
        summary = f"Nothing was done: that run is {now} now."
        if folder.pressed.get(run_id) != button:  # The second half of a double click is no news.
            folder.client.tell(summary)
        return bare_summary(name, "cancelled", summary, run_id)
    folder.pressed[run_id] = button
    folder.busy.add(run_id)
    try:
        return await handler(given)
    finally:
        folder.busy.discard(run_id)
