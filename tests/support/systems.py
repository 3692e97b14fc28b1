"""Runs a command as on a Linux that offers less, by denying system calls as a container does.

python systems.py Landlock COMMAND…
"""

import ctypes
import errno
import os
import platform
import struct
import sys

_UNSHARE = {"x86_64": 272, "aarch64": 97}.get(platform.machine())
_LANDLOCK = 444
_DENIED = {"Landlock": [_UNSHARE], "nothing": [_UNSHARE, _LANDLOCK]}
_LOAD_THE_NUMBER, _IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_REFUSE, _ALLOW = 0x50000 | errno.EPERM, 0x7FFF0000


def wrapper(system):
    """`system` names what is left to confine tests with."""
    if system == "namespaces":
        return []
    if system == "unprivileged":
        return ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
    return [sys.executable, __file__, system]


def _deny(calls):
    rules = [(_LOAD_THE_NUMBER, 0, 0, 0)]
    for call in calls:
        rules += [(_IF_EQUAL, 0, 1, call), (_RETURN, 0, 0, _REFUSE)]
    rules.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    program, libc = struct.pack("HP", len(rules), ctypes.addressof(code)), ctypes.CDLL(None)
    assert libc.prctl(38, 1, 0, 0, 0) == 0  # No new privileges, without which there is no filter.
    assert libc.prctl(22, 2, program, 0, 0) == 0


if __name__ == "__main__":
    _deny(_DENIED[sys.argv[1]])
    os.execv(sys.argv[2], sys.argv[2:])
