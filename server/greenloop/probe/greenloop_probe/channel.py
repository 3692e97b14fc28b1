"""The probe's own line to greenloop: one JSON object a line, each way.

It takes over the process's standard input and output before any project code runs. Tests then
read nothing from stdin, and what they print goes to stderr.
"""

from __future__ import annotations

import json
import os
import sys
from typing import Any, NoReturn

# Bound now, because tests patch `os` and `json`.
_read, _write, _getpid = os.read, os.write, os.getpid
_encode, _decode = json.JSONEncoder(separators=(",", ":")).encode, json.JSONDecoder().decode

PREFIX = b"greenloop:"  # the interpreter's start-up may have printed something before us

inbox = outbox = -1
job = 0
_owner = 0
_unread = b""


def connect() -> None:
    global inbox
    sys.stdout.flush()
    inbox = os.dup(0)
    speak_on(os.dup(1), 0)
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    write(b"\n")


def speak_on(descriptor: int, job_id: int) -> None:
    global outbox, job, _owner
    outbox, job, _owner = descriptor, job_id, _getpid()


def write(data: bytes) -> None:
    while data:
        data = data[_write(outbox, data) :]


def send(kind: str, **fields: object) -> None:
    if _getpid() == _owner:  # a test's own fork is not us
        write(PREFIX + _encode({"type": kind, "job": job, **fields}).encode() + b"\n")


def has_message() -> bool:
    return b"\n" in _unread


def receive() -> dict[str, Any] | None:
    """The next message, or None once greenloop has gone."""
    global _unread
    while not has_message():
        chunk = _read(inbox, 1 << 20)
        if not chunk:
            return None
        _unread += chunk
    line, _, _unread = _unread.partition(b"\n")
    message: dict[str, Any] = _decode(line.decode())
    return message


def refuse(reason: object) -> NoReturn:
    """This process cannot take the edit. A new one will, and needs none of our teardown."""
    send("unswappable", reason=str(reason))
    os._exit(0)
