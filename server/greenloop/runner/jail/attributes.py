"""Keeps a program from changing the modes, owners and times of files, which Landlock lets it do."""

import errno
import os

from .plan import Plan, is_within

_HERE, _NO_FOLLOW, _LONGEST_PATH = -100, 0x100, 4096
# What each call's arguments are: a descriptor, a path, flags, or the path of a link itself.
_SHAPES = {
    "x86_64": {90: "p", 91: "d", 92: "p", 93: "d", 94: "l", 132: "p", 235: "p", 260: "dp..f"}
    | {261: "dp", 268: "dp", 280: "dp.f", 452: "dp.f"},
    "aarch64": {52: "d", 53: "dp", 54: "dp..f", 55: "d", 88: "dp.f", 452: "dp.f"},
}
CALLS = _SHAPES.get(os.uname().machine, {})


def judge(plan: Plan, pid: int, number: int, arguments: list[int]) -> int:
    """An errno, or 0."""
    path = _target(pid, dict(zip(CALLS[number], arguments, strict=False)))

    def is_among(*folders: str) -> bool:
        return any(is_within(path, folder) for folder in folders)

    if not os.path.lexists(path) or is_among(plan.copy, plan.temporary, "/dev/shm", "/dev/pts"):
        return 0
    return 0 if is_among(*plan.granted) and not is_among(*plan.protected) else errno.EACCES


def _target(pid: int, given: dict[str, int]) -> str:
    descriptor = int.from_bytes(given.get("d", _HERE).to_bytes(9, signed=True)[-4:], signed=True)
    start = f"/proc/{pid}/cwd" if descriptor == _HERE else f"/proc/{pid}/fd/{descriptor}"
    name = b""
    if address := given.get("p") or given.get("l"):
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            name = os.pread(memory.fileno(), _LONGEST_PATH, address).partition(b"\0")[0]
    path = os.path.join(start, os.fsdecode(name).replace("/proc/self/", f"/proc/{pid}/"))
    if "l" in given or given.get("f", 0) & _NO_FOLLOW:
        folder, last = os.path.split(path)
        return os.path.normpath(os.path.join(os.path.realpath(folder), last))
    return os.path.realpath(path)
