"""The calls into Linux for which Python 3.11 has no function."""

import ctypes
import os

_LIBC = ctypes.CDLL(None, use_errno=True)
_LIBC.syscall.restype = ctypes.c_long

Argument = int | str | bytes | None | ctypes.Array[ctypes.c_char]


def call(name: str, *arguments: Argument) -> int:
    """A function of the C library. A failure is an `OSError` that names it."""
    result: int = getattr(_LIBC, name)(*map(_for_c, arguments))
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def _for_c(argument: Argument) -> object:
    if isinstance(argument, int):
        return ctypes.c_long(argument)
    return os.fsencode(argument) if isinstance(argument, str) else argument


def forbid_new_privileges() -> None:
    """Landlock and seccomp both ask for this, so that no setuid program can be misled by them."""
    call("prctl", 38, 1, 0, 0, 0)
