"""Gives one of pytest-xdist's `--tx` hosts a copy of the sandbox and of the probe to work in."""

from __future__ import annotations

import os
import sys
from typing import Any

from greenloop_probe.redirect import SANDBOX, relative

_ENTER = """
import os, sys
folder, cwd, entries = channel.receive()
probe, tree = (os.path.abspath(os.path.join(folder, name)) for name in ("probe", "tree"))
first = [probe] + [os.path.join(tree, entry) for entry in entries]
sys.path[:0] = first
os.environ["PYTHONPATH"] = os.pathsep.join(first + [os.environ.get("PYTHONPATH", probe)])
os.environ["GREENLOOP_SANDBOX"] = os.path.realpath(tree)
os.chdir(os.path.join(tree, cwd))
"""


def furnish(gateway: Any) -> None:
    """Without this, a host would test whichever version of the project it happened to have."""
    if gateway.spec.popen:
        return  # a local worker, which shares our files
    import execnet

    class Copy(execnet.RSync):
        def filter(self, path: str) -> bool:
            left_out = os.path.basename(path) in (".git", "__pycache__")
            return not left_out and not (os.path.islink(path) and relative(path) is None)

    folder = f"greenloop-{gateway.id}"
    probe = os.path.dirname(os.path.dirname(__file__))
    for source, name in ((probe, "probe"), (SANDBOX, "tree")):
        copy = Copy(source, verbose=False)
        # Deleting also drops the host's bytecode, which a quick second edit could outwit.
        copy.add_target(gateway, f"{folder}/{name}", delete=True)
        copy.send()
    entries = [path for entry in sys.path if (path := relative(entry)) is not None]
    channel = gateway.remote_exec(_ENTER)
    channel.send((folder, relative(os.getcwd()) or "", entries))
    channel.waitclose()
