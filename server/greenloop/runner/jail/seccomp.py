"""Has the kernel ask us before any descendant connects, binds or sends to an address."""

import ctypes
import errno
import os
import struct

from . import attributes
from .connections import Connected, Connections
from .kernel import call, forbid_new_privileges
from .plan import Plan

# By processor: its mark, and the numbers of seccomp, bind, connect, sendto, sendmsg and sendmmsg.
_NUMBERS = {
    "x86_64": (0xC000003E, 317, 49, 42, 44, 46, 307),
    "aarch64": (0xC00000B7, 277, 200, 203, 206, 211, 269),
}
_IO_URING, _X32 = 425, 0x40000000  # Through either, a program could connect unseen.
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _ASK, _NO_SUCH_CALL = 0x7FFF0000, 0x7FC00000, 0x50000 | errno.ENOSYS
_RECEIVE, _ANSWER, _GO_ON = 0xC0502100, 0xC0182101, 1
_ADD_A_DESCRIPTOR, _IN_PLACE_OF_ANOTHER = 0x40182103, 1
_MESSAGE_BYTES, _MOST_MESSAGES = 64, 1024


def _numbers() -> tuple[int, ...]:
    if os.uname().machine not in _NUMBERS:
        raise OSError(f"connections cannot be watched on {os.uname().machine}")
    return _NUMBERS[os.uname().machine]


def listen(watches_files: bool) -> int:
    """The calling thread must itself connect to nothing from now on, since nobody would answer."""
    processor, seccomp, bind, connect, sendto, sendmsg, sendmmsg = _numbers()
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, processor), (_RETURN, 0, 0, _NO_SUCH_CALL)]
    program += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _X32), (_RETURN, 0, 0, _NO_SUCH_CALL)]
    program += [(_IF_EQUAL, 0, 1, _IO_URING), (_RETURN, 0, 0, _NO_SUCH_CALL)]
    for number in (bind, connect, sendmsg, sendmmsg, *(attributes.CALLS if watches_files else ())):
        program += [(_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _ASK)]
    # Every plain `send` is a `sendto` whose address has no length, and must stay quick.
    program += [(_IF_EQUAL, 0, 3, sendto), (_LOAD, 0, 0, 56), (_IF_EQUAL, 1, 0, 0)]
    program += [(_RETURN, 0, 0, _ASK), (_RETURN, 0, 0, _ALLOW)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    forbid_new_privileges()
    described = struct.pack("HP", len(program), ctypes.addressof(code))
    return call("syscall", seccomp, 1, 8, described)


def answer(listener: int, plan: Plan, connections: Connections) -> None:
    """It returns only once every descendant has gone."""
    _, _, bind, *sending = _numbers()
    while True:
        question = ctypes.create_string_buffer(80)
        try:
            call("ioctl", listener, _RECEIVE, question)
        except (FileNotFoundError, InterruptedError):  # The one who asked was interrupted.
            continue
        key, pid, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", question.raw)
        goes_on = _GO_ON
        try:
            if number in (bind, *sending):
                addresses, binds = _addresses(pid, number, arguments), number == bind
                errors = (connections.judge(pid, arguments[0], each, binds) for each in addresses)
                error = next(filter(None, errors), 0)
            else:
                error = attributes.judge(plan, pid, number, arguments)
        except Connected as connected:
            error, goes_on = _replace(listener, key, pid, arguments[0], *connected.args), 0
        except (OSError, ValueError, OverflowError, struct.error):  # What we cannot read, we deny.
            error = errno.EPERM
        reply = struct.pack("QqiI", key, 0, -error, 0 if error else goes_on)
        try:
            call("ioctl", listener, _ANSWER, reply)
        except FileNotFoundError:
            continue


def _replace(listener: int, key: int, pid: int, theirs: int, ours: int) -> int:
    try:
        with open(f"/proc/{pid}/fdinfo/{theirs}") as described:
            flags = int(described.read().partition("flags:")[2].split()[0], 8)
        os.set_blocking(ours, not flags & os.O_NONBLOCK)
        order = struct.pack("Q4I", key, _IN_PLACE_OF_ANOTHER, ours, theirs, flags & os.O_CLOEXEC)
        call("ioctl", listener, _ADD_A_DESCRIPTOR, order)
    except OSError:
        return errno.ECONNREFUSED
    finally:
        os.close(ours)
    return 0


def _addresses(pid: int, number: int, arguments: list[int]) -> list[bytes]:
    *_, sendto, sendmsg, sendmmsg = _numbers()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        places = [(arguments[1], arguments[2])]
        if number == sendto:
            places = [(arguments[4], arguments[5])]
        elif number in (sendmsg, sendmmsg):
            count = 1 if number == sendmsg else min(arguments[2], _MOST_MESSAGES)
            starts = (arguments[1] + index * _MESSAGE_BYTES for index in range(count))
            places = [struct.unpack("QI", os.pread(memory.fileno(), 12, at)) for at in starts]
        return [os.pread(memory.fileno(), min(size, 128), at) for at, size in places if at and size]
