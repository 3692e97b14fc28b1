"""Runs the command line in a process of its own, forked from one that has done the imports.

Those take half a second each time. The arguments, environment, folder, pipes and exit are real.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

_IMPORTS = (
    "anthropic",
    "greenloop.cli.main",
    "greenloop.cli.commands",
    "greenloop.cli.hook",
    "greenloop.session.work",
)
_LONGEST_MESSAGE = 200_000
_one_at_a_time = threading.Lock()


def can_run(env):
    """A fork would miss a variable that Python reads as it starts."""
    return sys.platform == "linux" and "PYTHONPATH" not in env


def run(arguments, cwd, env, stdin, timeout):
    """Gives the exit status, the output and the errors."""
    theirs_in, ours_in = os.pipe()
    (ours_out, theirs_out), (ours_err, theirs_err) = os.pipe(), os.pipe()
    theirs = [theirs_in, theirs_out, theirs_err]
    request = {"arguments": arguments, "cwd": str(cwd), "env": dict(env), "timeout": timeout}
    with _one_at_a_time, ThreadPoolExecutor() as threads:
        socket.send_fds(_parent(), [json.dumps(request).encode()], theirs)
        for end in theirs:
            os.close(end)
        threads.submit(_write, ours_in, stdin)  # A command need not read it all.
        out, err = threads.map(_read, (ours_out, ours_err))
        return int(_parent().recv(_LONGEST_MESSAGE)), out, err


def _write(end, data):
    with open(end, "wb") as pipe:
        pipe.write(data)


def _read(end):
    with open(end, "rb") as pipe:
        return pipe.read()


@functools.cache
def _parent():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        command = [sys.executable, "-P", __file__]
        process = subprocess.Popen(command, stdin=theirs, cwd="/", env={"LANG": "C.UTF-8"})
    atexit.register(lambda: (ours.close(), process.wait()))
    return ours


def _next_request():
    """Returns only in a fork, whose standard streams are then the caller's pipes."""
    with socket.socket(fileno=os.dup(0)) as caller:
        while True:
            message, pipes, _, _ = socket.recv_fds(caller, _LONGEST_MESSAGE, 3)
            if not message:
                sys.exit()
            child = os.fork()
            for number, pipe in enumerate(pipes):
                if not child:
                    os.dup2(pipe, number)
                os.close(pipe)
            if not child:
                return json.loads(message)
            caller.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def _serve():
    for name in _IMPORTS:
        importlib.import_module(name)
    gc.freeze()  # Or each fork would copy every page that the collector looks at.
    request = _next_request()
    signal.alarm(request["timeout"])
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", 1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    sys.argv = ["greenloop", *request["arguments"]]
    sys.modules["greenloop.cli.main"].main()


if __name__ == "__main__":
    _serve()
