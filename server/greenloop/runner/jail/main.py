"""Starts a program as a plan says, stays to watch its connections, and ends as it does."""

import _signal as signal  # type: ignore[import-not-found]  # `signal` is slow to import.
import _thread
import os
import sys

from . import landlock, mounts, seccomp
from .connections import Connections, Tables, local_sockets
from .plan import Plan, is_within

_NOTES = "GREENLOOP_CONNECTIONS"  # It names the file in which the probe finds what was denied.
_KEPT_NOTES = "GREENLOOP_KEEP_CONNECTIONS"  # Whoever starts us may name it, to read it later.
_FAILED = 125


def main() -> None:
    try:
        _launch(Plan(sys.argv[1:]))
    except OSError as error:
        print(f"greenloop could not start it: {error}", file=sys.stderr, flush=True)
        os._exit(_FAILED)


def _launch(plan: Plan) -> None:
    # Ctrl-C goes to the whole group. It is meant for the program, and must not end us around it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    machine, folder, databases = Tables(), os.getcwd(), None
    null = os.open(os.devnull, os.O_RDWR)  # Later, our child may be busy replacing `/dev`.
    if plan.databases:
        from .databases import Databases  # Other programs must not wait for this import.

        databases = Databases(plan)
    if plan.has_namespaces:
        sockets = local_sockets() if plan.is_confined and plan.has_network else []
        mounts.enter_namespaces(plan)
        if plan.is_confined and (first := os.fork()):  # Only a child is among the new processes.
            _end_as(first, null)
        mounts.arrange(plan, sockets)
        if is_within(folder, plan.copy):
            folder = plan.root + folder.removeprefix(plan.copy)
        os.chdir(folder)
    if not plan.is_confined and not databases:
        _become(plan)

    kept = os.environ.pop(_KEPT_NOTES, "")
    os.environ[_NOTES] = path = kept or f"{plan.temporary}/connections-{os.urandom(6).hex()}"
    notes = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    connections = Connections(plan, machine, notes, databases)
    may_answer = _thread.allocate_lock()

    def answer() -> None:
        with may_answer:
            seccomp.answer(listener, plan, connections)

    with may_answer:
        # A thread that is older than the filter is free of it, and so can make connections itself.
        _thread.start_new_thread(answer, ())
        listener = seccomp.listen(watches_files=plan.is_confined and not plan.has_namespaces)
        if not (program := os.fork()):
            os.close(listener)
            _become(plan)
    _end_as(program, null, leaves="" if kept else path)


def _become(plan: Plan) -> None:
    if not plan.has_namespaces:
        landlock.restrict(plan)
    elif plan.is_confined:
        mounts.drop_capabilities()
    for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):  # We and Python ignore these.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(plan.command[0], plan.command)
    except OSError as error:
        raise OSError(f"{plan.command[0]}: {error.strerror}") from None


def _end_as(child: int, null: int, leaves: str = "") -> None:
    """As the first process of a namespace, we must also collect every orphan in it."""
    for descriptor in (0, 1):  # Whoever reads or writes these must learn when the program is done.
        os.dup2(null, descriptor)
    while (ended := os.wait())[0] != child:
        pass
    if os.path.exists(leaves):
        os.unlink(leaves)
    status = os.waitstatus_to_exitcode(ended[1])
    os._exit(status if status >= 0 else 128 - status)
