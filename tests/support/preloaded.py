"""Runs greenloop in a process of its own, forked from one that has done the imports.

Those take a second or more each time. The arguments, environment, folder, pipes and exit status are
real. Its process id is not that of the program which `program` gives, so a test that sends a
signal, or that looks for children, starts greenloop afresh.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import marshal
import os
import selectors
import signal
import socket
import subprocess
import sys
import tempfile

AFRESH = [sys.executable, "-m", "greenloop"]
_IMPORTS = (
    "anthropic",
    "greenloop.agents.roles",
    "greenloop.cli.main",
    "greenloop.cli.grammar",
    "greenloop.cli.commands",
    "greenloop.cli.hook",
    "greenloop.lsp.server",
    "greenloop.lsp.workspace",
    "greenloop.mcp.server",
    "greenloop.session.work",
)
_LONGEST_MESSAGE = 200_000
# It hands over all that it was given, and ends as the fork does. It imports as little as it can.
_CALLER = """
import _socket, marshal, posix, sys
line = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
line.connect(sys.argv[1])
streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
request = marshal.dumps((sys.argv[2:], posix.getcwd(), posix.environ))
line.sendmsg([request], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
posix._exit(int(line.recv(100)))
"""


def program(env=os.environ):
    """A fork would miss a variable that Python reads as it starts."""
    if sys.platform != "linux" or "PYTHONPATH" in env:
        return AFRESH
    return [sys.executable, "-I", "-S", "-c", _CALLER, _address_of_the_parent()]


def is_a_caller(command):
    return _CALLER in command


@functools.cache
def _address_of_the_parent():
    folder = tempfile.TemporaryDirectory()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listening:
        listening.bind(address := f"{folder.name}/parent")
        listening.listen()
        command = [sys.executable, "-P", __file__]
        process = subprocess.Popen(command, stdin=listening, cwd="/", env={"LANG": "C.UTF-8"})
    atexit.register(lambda: (process.kill(), process.wait(), folder.cleanup()))
    return address


def _next_request():
    """Returns only in a fork, whose standard streams are then the caller's."""
    waiting = selectors.PollSelector()
    waiting.register(listening := socket.socket(fileno=os.dup(0)), selectors.EVENT_READ)
    while True:
        (ready, _), *_ = waiting.select()
        if ready.data:
            _end(waiting, *ready.data)
            continue
        caller, _ = listening.accept()
        message, streams, _, _ = socket.recv_fds(caller, _LONGEST_MESSAGE, 3)
        is_over, is_alive = os.pipe()  # The fork holds one end until it has ended.
        child = os.fork()
        for number, stream in enumerate(streams):
            if not child:
                os.dup2(stream, number)
            os.close(stream)
        if not child:
            for each in (caller, *(key.fileobj for key in waiting.get_map().values())):
                each.close()
            return marshal.loads(message)
        os.close(is_alive)
        ending = open(is_over, "rb")  # noqa: SIM115
        for each in (caller, ending):
            waiting.register(each, selectors.EVENT_READ, (child, caller, ending))


def _end(waiting, child, caller, ending):
    """Either the fork or its caller has ended, and the other must follow."""
    os.kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    with contextlib.suppress(OSError):
        caller.send(b"%d" % status)
    for each in (caller, ending):
        waiting.unregister(each)
        each.close()


def _build_the_validators(model):
    """pydantic would otherwise do so in each fork."""
    for each in model.__subclasses__():
        each.model_rebuild()
        _build_the_validators(each)


def _serve():
    for name in _IMPORTS:
        importlib.import_module(name)
    _build_the_validators(sys.modules["greenloop.core.value"].Value)
    sys.modules["greenloop.runner.connection"]._MESSAGE.rebuild()
    gc.freeze()  # Or each fork would copy every page that the collector looks at.
    arguments, folder, env = _next_request()
    os.chdir(folder)
    os.environb.clear()
    os.environb.update(env)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", 1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    sys.argv = ["greenloop", *arguments]
    sys.modules["greenloop.cli.main"].main()


if __name__ == "__main__":
    _serve()
